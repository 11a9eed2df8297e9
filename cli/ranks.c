#include "ranks.h"

#include <stdlib.h>

static pdec_cluster cluster = {.size = 1};

const pdec_cluster *ranks_get_cluster(void) {
    return cluster.size > 1 ? &cluster : nullptr;
}

bool ranks_is_root(void) {
    return cluster.rank == 0;
}

int ranks_count_true(bool value) {
    double total = value;
    if (ranks_get_cluster())
        cluster.sum(&total, 1, nullptr);
    return (int)total;
}

// The number of processes that the launcher of Open MPI or MPICH announces, else 0. Slurm with PMIx
// gives only the rank.
static long get_launcher_size(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    if (!size)
        size = getenv("PMI_SIZE");
    return size ? strtol(size, nullptr, 10) : 0;
}

static bool is_one_of_several(void) {
    return get_launcher_size() > 1 || (get_launcher_size() == 0 && getenv("PMIX_RANK"));
}

#ifdef PDEC_MPI

#include "arguments.h"
#include "mumps.h"

#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

static const double barrier_timeout_seconds = 10;

// Barriers have their own communicator, so that they never match a pending reduction.
static MPI_Comm barrier_communicator;
static bool started;

// MPI_Allreduce may round differently on each rank, so one rank's result is sent to all.
static void sum(double *values, size_t count, void *context) {
    (void)context;
    for (size_t done = 0; done < count; done += INT_MAX) {
        int part = count - done < INT_MAX ? (int)(count - done) : INT_MAX;
        MPI_Reduce(ranks_is_root() ? MPI_IN_PLACE : values + done, values + done, part, MPI_DOUBLE,
                   MPI_SUM, 0, MPI_COMM_WORLD);
        MPI_Bcast(values + done, part, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
}

static bool start_sparse_solver(void) {
#ifdef PDEC_DMUMPS_LIBRARY
    static pdec_sparse_solver sparse_solver;
    cluster.sparse_solver = &sparse_solver;
    if (ranks_count_true(!mumps_load(&sparse_solver)) > 0) {
        ranks_finish();
        return false;
    }
#endif
    return true;
}

bool ranks_start(void) {
    if (!is_one_of_several())
        return true;
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &cluster.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &cluster.size);
    MPI_Comm_dup(MPI_COMM_WORLD, &barrier_communicator);
    cluster.sum = sum;
    started = true;
    if (cluster.size > 1 || get_launcher_size() == 0)
        return start_sparse_solver();
    fprintf(
        stderr,
        "pdec: error: the launcher started %ld processes, but they cannot communicate, because it "
        "belongs to another MPI than pdec was built with; start pdec with " PDEC_MPI_LAUNCHER "\n",
        get_launcher_size());
    ranks_finish();
    return false;
}

// No rank exits before the first has written, since a launcher then ends the rest.
void ranks_finish(void) {
    if (!started)
        return;
    MPI_Barrier(barrier_communicator);
    MPI_Comm_free(&barrier_communicator);
    MPI_Finalize();
}

// Every rank takes the same number, since sums in another order would round differently.
int ranks_get_thread_count(void) {
    if (!ranks_get_cluster())
        return 0;
    cpu_set_t all;
    CPU_ZERO(&all);
    sched_getaffinity(0, sizeof all, &all);
    MPI_Comm node;
    int node_size = 1;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &node_size);
    MPI_Allreduce(MPI_IN_PLACE, &all, sizeof all, MPI_BYTE, MPI_BOR, node);
    MPI_Comm_free(&node);
    int threads = CPU_COUNT(&all) / node_size;
    if (threads > pdec_get_default_threads())
        threads = pdec_get_default_threads();
    MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (ranks_is_root() && threads <= 1 && CPU_COUNT(&all) < sysconf(_SC_NPROCESSORS_ONLN))
        fprintf(stderr,
                "note: each rank has one thread, since the ranks on this machine are bound to %d "
                "of its %ld CPUs\n",
                CPU_COUNT(&all), sysconf(_SC_NPROCESSORS_ONLN));
    return threads > 0 ? threads : 1;
}

void ranks_synchronise(bool failed, pdec_messages *messages) {
    if (!ranks_get_cluster())
        return;
    MPI_Request barrier;
    MPI_Ibarrier(barrier_communicator, &barrier);
    double start_time = MPI_Wtime();
    for (int reached = 0;
         MPI_Test(&barrier, &reached, MPI_STATUS_IGNORE) == MPI_SUCCESS && !reached;) {
        if (failed && MPI_Wtime() - start_time > barrier_timeout_seconds) {
            pdec_messages_print(messages, stderr);
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILED);
        }
        usleep(1000);
    }
}

#else

bool ranks_start(void) {
    if (!is_one_of_several())
        return true;
    fputs("pdec: error: this pdec was built without MPI, so the ranks cannot share the work; run "
          "it without mpirun\n",
          stderr);
    return false;
}

void ranks_finish(void) {}

int ranks_get_thread_count(void) {
    return 0;
}

void ranks_synchronise(bool failed, pdec_messages *messages) {
    (void)failed;
    (void)messages;
}

#endif
