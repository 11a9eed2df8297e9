// Runs a harness on each file of a directory, and then on seeded mutations of them.
#include "io/file.h"
#include "support/random.h"
#include "tests/fuzz/harness.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INPUT_BYTES = 1 << 18, MAX_EDITS = 4, MAX_FRAGMENT_BYTES = 24 };

typedef struct {
    uint8_t bytes[MAX_INPUT_BYTES];
    size_t length;
} Input;

static size_t random_below(Random *random, size_t limit) {
    return (size_t)(random_bits(random) % limit);
}

static size_t choose_fragment_length(Random *random, size_t available) {
    return random_below(random,
                        (available < MAX_FRAGMENT_BYTES ? available : MAX_FRAGMENT_BYTES) + 1);
}

static void splice(Input *input, size_t at, size_t removed, const char *added, size_t length) {
    if (input->length - removed + length > MAX_INPUT_BYTES)
        return;
    memmove(input->bytes + at + length, input->bytes + at + removed, input->length - at - removed);
    memcpy(input->bytes + at, added, length);
    input->length = input->length - removed + length;
}

static void mutate_input(Input *input, const Source *donor, Random *random) {
    static const char *const words[] = {"\n", "\r", "\"", ",", ";",  "\t",     " ",          "(",
                                        ")",  "[",  "]",  "-", "#",  "0",      "1e999",      ".",
                                        "ν",  "{",  "}",  "=", "^9", "\xff\n", "99999999999"};
    size_t at = random_below(random, input->length + 1), left = input->length - at;
    size_t from = random_below(random, donor->length + 1);
    const char *word = words[random_below(random, COUNT_OF(words))];
    char byte = (char)random_bits(random);
    size_t choice = random_below(random, 16);
    if (choice == 0)
        input->length = at;
    else if (choice < 3)
        splice(input, at, left > 0, &byte, 1);
    else if (choice < 7)
        splice(input, at, choose_fragment_length(random, left), "", 0);
    else if (choice < 12)
        splice(input, at, left > 0 && choice % 2, word, strlen(word));
    else
        splice(input, at, 0, donor->text + from,
               choose_fragment_length(random, donor->length - from));
}

// The first rounds leave each seed as it is.
static void run_harness(Arena *arena, const Source *seeds, size_t seed_count, size_t rounds) {
    Input *input = ARENA_NEW(arena, Input);
    for (size_t round = 0; round < seed_count + rounds; round++) {
        Random random = random_branch((Random){1}, round);
        const Source *seed = &seeds[round % seed_count];
        input->length = 0;
        splice(input, 0, 0, seed->text, seed->length);
        size_t edits = round < seed_count ? 0 : 1 + random_below(&random, MAX_EDITS);
        for (size_t i = 0; i < edits; i++)
            mutate_input(input, &seeds[random_below(&random, seed_count)], &random);
        LLVMFuzzerTestOneInput(input->bytes, input->length);
    }
}

int main(int argc, char **argv) {
    Arena arena = {0};
    Diagnostics diagnostics = {0};
    glob_t matches = {0};
    if (argc != 3 || glob(arena_format(&arena, "%s/*", argv[1]), 0, nullptr, &matches) != 0)
        report_error(&diagnostics, (Span){0}, "usage: %s SEED_DIRECTORY ROUNDS", argv[0]);
    Source *seeds = ARENA_ARRAY(&arena, Source, matches.gl_pathc);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const Source *seed =
            file_read(&arena, matches.gl_pathv[i], MAX_INPUT_BYTES, (Span){0}, &diagnostics);
        if (seed)
            seeds[i] = *seed;
    }
    bool ready = diagnostics.error_count == 0 && matches.gl_pathc > 0;
    if (ready)
        run_harness(&arena, seeds, matches.gl_pathc, strtoul(argv[2], nullptr, 10));
    diagnostics_print(&diagnostics, stderr);
    diagnostics_free(&diagnostics);
    globfree(&matches);
    arena_free(&arena);
    return !ready;
}
