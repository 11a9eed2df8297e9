// The self-contained HTML report of a run.
#pragma once

#include "model/model.h"

// The two pictures are the bytes of PNG files.
void html_report_write(FILE *stream, const Model *model, Source solution, Source loss);
