// The processors that this process may use.
#pragma once

// OpenMP's thread count (the affinity mask, or OMP_NUM_THREADS), limited by the cgroup CPU quota.
int cpu_get_default_thread_count(void);

// The smallest CPU quota, rounded up to whole CPUs, of the cgroups that the file `membership_path`
// lists (as /proc/self/cgroup does) and of their ancestors under `mount_path`. INT_MAX without one.
int cpu_read_cgroup_quota(const char *membership_path, const char *mount_path);
