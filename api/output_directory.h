// A run's output directory: its checkpoint, model and results.
#pragma once

#include "api/call.h"
#include "model/model.h"
#include "model/store/output_manifest.h"

// Replaces the checkpoint by this interrupted model. Returns false after reporting an error.
bool output_directory_write_checkpoint(pdec_folder *directory, const Model *model,
                                       Diagnostics *diagnostics);

// Returns false after reporting that one of the named files is unmanaged or an input of the
// problem.
bool output_directory_check_names(const OutputManifest *manifest, const char *const *names,
                                  int count, const Model *model, ApiCall *call);
