// Starts all MPI ranks from the same run.
#pragma once

#include "include/pdec.h"
#include "model/model.h"

// Adapts a pdec_cluster to the runtime's Communicator.
typedef struct {
    Communicator cluster;
    const pdec_cluster *given;
} CommunicatorAdapter;

CommunicatorAdapter communicator_adapter_create(const pdec_cluster *given);

// Copies the run of rank 0, if any, to every rank. If their problems differ, reports an error and
// returns false on every rank.
bool broadcast_run(Communicator *cluster, Model *model, Diagnostics *diagnostics);
