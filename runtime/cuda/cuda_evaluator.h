// The ResidualOps of a GPU. They wrap those of a CPU evaluator.
#pragma once

#include "runtime/cuda/device.h"
#include "runtime/evaluator/residual_evaluator.h"

// Moves `evaluator` to the GPU, provided that the module's residuals and gradients agree with the
// CPU's on a sample of `batches`. If it returns false, the evaluator is on the CPU, and
// device->error has the cause. Collective.
[[nodiscard]] bool cuda_evaluator_attach(ResidualEvaluator *evaluator, CudaDevice *device,
                                         const DeviceModule *module, const BatchList *batches);

// Whether the evaluator is attached to a GPU that has not failed.
bool cuda_evaluator_is_active(const ResidualEvaluator *evaluator);

// Whether it is active, and runs this batch on the GPU.
bool cuda_evaluator_supports(const ResidualEvaluator *evaluator, const Batch *batch);

// Until it is called with null, compute_gradient() draws each batch's points, with replacement,
// from the larger batch of the same kernel in `pools`, which it copies. `seed` selects the draw.
void cuda_evaluator_set_pools(ResidualEvaluator *evaluator, const BatchList *pools);
void cuda_evaluator_set_pool_seed(ResidualEvaluator *evaluator, uint64_t seed);
