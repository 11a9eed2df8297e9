// Solves problems from their text with the network ansatz.
#pragma once

#include "model/model.h"
#include "tests/api/models.h"

// Accepts any status. The messages stay in scratch_messages().
Model *solve_with_network(const char *text);

// The largest error against `exact`. It frees the model, and fails the test on any other status.
double get_error_and_free(Model *model, SolveStatus status);

// "x,u" rows of amplitude * sin(x) on [0, 3], with normal noise of this deviation.
void write_measurements(const char *path, int count, double amplitude, double noise, uint64_t seed);

// A problem on the table that write_measurements() makes.
#define MEASURED "domain x in [0, 3]; field u; data obs = \"obs.csv\"; u = obs.u on obs\n"
