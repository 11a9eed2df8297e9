#include "api/broadcast.h"

#include "api/call.h"
#include "ir/analysis/fingerprint.h"
#include "model/compile.h"
#include "model/store/model_file.h"
#include "support/text.h"

#include <string.h>

static void sum(Communicator *cluster, double *values, size_t count) {
    const pdec_cluster *given = ((CommunicatorAdapter *)cluster)->given;
    given->sum(values, count, given->context);
}

CommunicatorAdapter communicator_adapter_create(const pdec_cluster *given) {
    return (CommunicatorAdapter){{given->rank, given->size, sum, given->sparse_solver}, given};
}

// A broadcast built on the sum reduction: rank 0 sends 32-bit words as doubles, and the others add
// 0.
static void broadcast(Communicator *cluster, void *bytes, size_t length) {
    enum { WORDS = 4096 };
    uint32_t words[WORDS];
    double values[WORDS];
    for (size_t done = 0; done < length; done += sizeof words) {
        size_t part = length - done < sizeof words ? length - done : sizeof words;
        size_t count = (part + sizeof *words - 1) / sizeof *words;
        memset(words, 0, sizeof words);
        if (cluster->rank == 0)
            memcpy(words, (char *)bytes + done, part);
        for (size_t i = 0; i < count; i++)
            values[i] = words[i];
        cluster->sum(cluster, values, count);
        for (size_t i = 0; i < count; i++)
            words[i] = (uint32_t)values[i];
        memcpy((char *)bytes + done, words, part);
    }
}

static bool all_reduce_and(Communicator *cluster, bool holds) {
    double failures = !holds;
    cluster->sum(cluster, &failures, 1);
    return failures == 0;
}

static bool receive_run(Model *model, const Source *bytes, bool outdated,
                        Diagnostics *diagnostics) {
    if (bytes->length == 0) {
        arena_free(&model->run.arena);
        model->run = (RunRecord){0};
        return true;
    }
    Model *sent = model_parse(bytes, diagnostics);
    if (sent) {
        model_move_run(model, sent);
        model->run.outdated = outdated;
    }
    return sent != nullptr;
}

// An outdated run's summary and history are of another problem, so only its solution is sent.
static Source serialise_run(Arena *arena, const Model *model, Diagnostics *diagnostics) {
    const ProblemInfo *info = &model->problem->info;
    Model sent = *model;
    if (model->run.outdated)
        sent.run = (RunRecord){
            .solution = model->run.solution,
            .summary = {.stopped = "",
                        .settings = "",
                        .terms = ARENA_ARRAY(arena, TermState, info->term_count),
                        .unknowns = ARENA_ARRAY(arena, UnknownEstimate, info->unknown_count)},
            .history = {.width = HISTORY_TERMS + 2 * info->term_count, .stride = 1}};
    Text text;
    text_open(&text);
    if (sent.run.solution)
        model_write(&sent, text.stream, diagnostics);
    const char *bytes = text_close(&text, arena);
    return (Source){"rank 0's model", bytes, text.length};
}

bool broadcast_run(Communicator *cluster, Model *model, Diagnostics *diagnostics) {
    Arena arena = {0};
    Source bytes = serialise_run(&arena, model, diagnostics);
    uint64_t own = problem_compute_fingerprint(model->problem);
    uint64_t header[] = {own, bytes.length, model->run.outdated};
    broadcast(cluster, header, sizeof header);
    bool shared =
        all_reduce_and(cluster, header[0] == own) ||
        report_error(diagnostics, (Span){0}, "the ranks do not all have the same problem");
    if (shared) {
        char *text =
            cluster->rank == 0 ? (char *)bytes.text : ARENA_ARRAY(&arena, char, header[1] + 1);
        broadcast(cluster, text, header[1]);
        bytes = (Source){bytes.name, text, header[1]};
        bool received = cluster->rank == 0 || receive_run(model, &bytes, header[2], diagnostics);
        shared = all_reduce_and(cluster, received && diagnostics->error_count == 0) ||
                 report_error(diagnostics, (Span){0}, "a rank could not load the run of rank 0");
    }
    arena_free(&arena);
    return shared;
}
