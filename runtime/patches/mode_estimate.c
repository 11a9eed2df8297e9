#include "runtime/patches/mode_estimate.h"

#include <math.h>

void spectrum_store_pairs(Spectrum *spectrum, size_t size, EigenRequest request,
                          const Eigenpairs *pairs) {
    Arena scratch = {0};
    const double *changes = eigen_measure_changes(&scratch, size, request, pairs);
    for (int i = 0; i < pairs->count; i++) {
        spectrum->eigenvalues[i] = pairs->eigenvalues[i];
        spectrum->changes[i] = changes[i];
    }
    spectrum->count = pairs->count;
    spectrum->is_complete = pairs->is_complete;
    arena_free(&scratch);
}

ModeEstimate modes_estimate_errors(const Eigenproblem *eigenproblem, const Spectrum *coarse,
                                   const Spectrum *fine, double ratio) {
    ModeEstimate estimate = {.error = fine->is_complete ? 0 : 1,
                             .ratio = fmin(fmax(ratio, 0.02), 0.9),
                             .complex_index = -1};
    for (int i = 0; i < eigenproblem_count_real_modes(eigenproblem); i++) {
        double complex value = fine->eigenvalues[i], previous = coarse->eigenvalues[i];
        double radius = cabs(value - fine->shift), imaginary_part = fabs(cimag(value));
        double change = hypot(creal(value - previous), imaginary_part - fabs(cimag(previous)));
        double vector_error = solver_extrapolate_error(fine->changes[i], estimate.ratio);
        // The change of an eigenvalue may be small by chance.
        double error = radius * solver_extrapolate_error(
                                    fmax(change / radius, 0.1 * fine->changes[i]), estimate.ratio);
        if (imaginary_part > fmax(100 * change, 1e-6 * radius) && fine->changes[i] < 1e-2 &&
            estimate.complex_index < 0)
            estimate.complex_index = i;
        error = fmax(error, imaginary_part);
        if (eigenproblem->is_complex) // the two real modes of one must agree
            error = fmax(error, fabs(creal(value - fine->eigenvalues[i ^ 1])));
        estimate.eigenvalue_errors[i] = error;
        estimate.residual_errors[i] = fmax(error, radius * vector_error);
        // An eigenvalue that may be 0 is measured against the spacing.
        double size = cabs(value) > 30 * error ? cabs(value) : radius;
        estimate.error = fmax(estimate.error, fmax(vector_error, error / size));
    }
    return estimate;
}

ModeEstimate modes_assume_errors(const Spectrum *spectrum) {
    ModeEstimate estimate = {.error = INFINITY, .complex_index = -1};
    for (int i = 0; i < spectrum->count; i++) {
        estimate.eigenvalue_errors[i] = NAN;
        estimate.residual_errors[i] = 1e-4 * cabs(spectrum->eigenvalues[i] - spectrum->shift);
    }
    return estimate;
}

void modes_record_outcome(PatchSolver *solver, PatchOutcome *outcome, const Spectrum *spectrum,
                          OrthonormalModes modes, ModeEstimate *estimate,
                          EigenvalueEstimates *eigenvalues) {
    const PatchSolution *solution = outcome->solution;
    int count = solver->problem->info->eigenproblem.mode_count;
    outcome->error = modes.count == count ? estimate->error : INFINITY;
    solver_record_outcome(solver, outcome, estimate->has_gap || estimate->is_contradicted);
    estimate->error = outcome->error;
    for (int i = 0; i <= count && solver->best.solution == solution; i++) {
        int source = modes.sources[i > 0 ? i - 1 : 0];
        eigenvalues->items[i] = (UnknownEstimate){creal(spectrum->eigenvalues[source]),
                                                  estimate->eigenvalue_errors[source], true};
        eigenvalues->is_complete = spectrum->is_complete;
    }
}

void modes_report_eigenvalues(PatchSolver *solver, const EigenvalueEstimates *eigenvalues) {
    SolveContext *context = solver->context;
    const ProblemInfo *info = solver->problem->info;
    for (int i = 0; i < info->unknown_count; i++)
        solver->problem->unknowns->values[i] = eigenvalues->items[i].value;
    context->result.unknowns =
        ARENA_COPY(context->arena, UnknownEstimate, eigenvalues->items, info->unknown_count);
    if (isfinite(solver->best.error) && !eigenvalues->is_complete)
        report_warning(
            context->diagnostics, info->eigenproblem.span,
            "an eigenvalue may be missing, since too many lie close together; `near` can "
            "select another part of the spectrum");
}

void modes_report_complex_eigenvalue(PatchSolver *solver, const Spectrum *spectrum, int index) {
    const Eigenproblem *eigenproblem = &solver->problem->info->eigenproblem;
    double complex value = spectrum->eigenvalues[index];
    report_error(solver->context->diagnostics, eigenproblem->span,
                 "eigenvalue %d is complex, about %.6g ± %.6gi, and only real eigenvalues are "
                 "supported: the operator is not self-adjoint",
                 index / (1 + eigenproblem->is_complex) + 1, creal(value), fabs(cimag(value)));
    solver->context->halt = HALT_FAILED;
}
