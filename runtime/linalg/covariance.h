// Factors of covariance matrices, which may be singular.
#pragma once

// Replaces a matrix of order `n` by an L with that matrix as L L^T, by rows. Its columns are the
// principal components of the correlations.
void covariance_factor_in_place(int n, double *covariance);
