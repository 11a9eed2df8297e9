// Keeps the enrichment functions with which a loaded network was trained, since another version of
// the compiler may choose others.
#pragma once

#include "model/model.h"

// Returns nullptr unless `text` is a scalar expression in coordinates and params alone.
const Expr *input_feature_parse(Model *model, const char *text);

// Replaces the input features that follow the material level sets. `texts` has all of them. Returns
// false, and changes nothing, if one cannot be parsed.
bool model_restore_input_features(Model *model, const char *const *texts, int count);

// If `source` has restored input features, gives them to `target`, which is a recompilation of it.
void model_inherit_input_features(Model *target, const Model *source);
