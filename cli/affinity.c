#include "affinity.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

typedef void InitFunction(int argc, char **argv, char **environment);

static cpu_set_t initial_cpus;

static bool has_variable(char **environment, const char *prefix) {
    for (; *environment; environment++)
        if (strncmp(*environment, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

// Open MPI assumes one thread in each rank, and by default binds each of up to two ranks to a core.
static bool has_default_mpi_binding(char **environment) {
    return has_variable(environment, "OMPI_MCA_orte_bound_at_launch=") &&
           !has_variable(environment, "OMPI_MCA_hwloc_base_binding_policy=") &&
           !has_variable(environment, "OMPI_MCA_hwloc_base_cpu_") &&
           !has_variable(environment, "OMPI_MCA_rmaps_base_mapping_policy=") &&
           !has_variable(environment, "OMPI_MCA_orte_rankfile=");
}

// Takes the launcher's CPUs in place of a binding that the user did not request.
static void initialise_affinity(int, char **, char **environment) {
    if (has_default_mpi_binding(environment) &&
        sched_getaffinity(getppid(), sizeof initial_cpus, &initial_cpus) == 0)
        sched_setaffinity(0, sizeof initial_cpus, &initial_cpus);
    sched_getaffinity(0, sizeof initial_cpus, &initial_cpus);
}

// It must run before the constructors of libgomp and OpenBLAS, which count and bind the CPUs.
[[gnu::section(".preinit_array"), gnu::used]] static InitFunction *const preinit =
    initialise_affinity;

void affinity_restore(void) {
    if (CPU_COUNT(&initial_cpus) > 0)
        sched_setaffinity(0, sizeof initial_cpus, &initial_cpus);
}
