// The values of expressions that depend on no coordinate.
#pragma once

#include "report/export.h"

// Writes one row, without coordinates, as CSV or .npy. Returns false after reporting an error.
bool export_constants(const Export *export, Diagnostics *diagnostics);
