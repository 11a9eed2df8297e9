// A smooth level function for a run of cubic pieces between two corners.
#pragma once

#include "geometry/csg/curves/cubic.h"

// The signed distance from the run that has pieces[index], to the locally nearest point that is
// reached from that piece. Beyond its ends the run continues as its osculating circles.
double spline_get_run_distance(const CubicPiece *pieces, int index, Vec point);
