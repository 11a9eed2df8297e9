// Entry points that print the summary of a run.
#include "report/summary.h"

#include "api/call.h"
#include "model/store/model_file.h"

void pdec_print_summary(const pdec_model *model, FILE *stream) {
    ApiCall call = call_begin(nullptr);
    if (model_is_solved(model))
        summary_print(&call.arena, model, stream);
    else
        fputs("not solved\n", stream);
    call_end(&call, true);
}

void pdec_print_json(const pdec_model *model, const char *model_path, FILE *stream) {
    ApiCall call = call_begin(nullptr);
    fprintf(stream, "%s\n",
            model_is_solved(model) ? model_format_summary_json(model, &call.arena, model_path)
                                   : "{\"status\": \"unsolved\"}");
    call_end(&call, true);
}
