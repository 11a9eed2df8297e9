#include "runtime/parallel/cpu_count.h"

#include "support/arena.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Word `word_index` (0 or 1) of the file's first line. NaN unless it is a positive integer.
static double read_positive_integer(const char *path, int word_index) {
    FILE *file = fopen(path, "re");
    if (!file)
        return NAN;
    char line[64];
    const char *word = fgets(line, sizeof line, file);
    fclose(file);
    if (word && word_index > 0)
        word = strchr(word, ' ');
    long value = word ? strtol(word, nullptr, 10) : 0;
    return value > 0 ? (double)value : NAN;
}

static double divide_quota(double quota, double period) {
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.TaintedDiv): the period is positive or NaN
    return quota / period;
}

// In CPUs, or NaN. cgroup v2 has "QUOTA PERIOD" in cpu.max; v1 has a file for each.
static double read_quota(Arena *arena, const char *mount_path, const char *group, bool is_v2) {
    if (is_v2) {
        const char *path = arena_format(arena, "%s%s/cpu.max", mount_path, group);
        return divide_quota(read_positive_integer(path, 0), read_positive_integer(path, 1));
    }
    const char *prefix = arena_format(arena, "%s/cpu%s/cpu.cfs", mount_path, group);
    return divide_quota(read_positive_integer(arena_format(arena, "%s_quota_us", prefix), 0),
                        read_positive_integer(arena_format(arena, "%s_period_us", prefix), 0));
}

int cpu_read_cgroup_quota(const char *membership_path, const char *mount_path) {
    FILE *file = fopen(membership_path, "re");
    if (!file)
        return INT_MAX;
    Arena arena = {};
    double quota = INT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { // ID:CONTROLLER,...:GROUP
        char *group = line;
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        group[strcspn(group, "\n")] = '\0';
        bool is_v2 = *controllers == '\0';
        if (!is_v2 && !strstr(arena_format(&arena, ",%s,", controllers), ",cpu,"))
            continue;
        for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
            *end = '\0';
            quota = fmin(quota, read_quota(&arena, mount_path, group, is_v2));
        }
    }
    fclose(file);
    arena_free(&arena);
    return (int)ceil(quota);
}

int cpu_get_default_thread_count(void) {
    int available = omp_get_max_threads();
    int quota = cpu_read_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return quota < available ? quota : available;
}
