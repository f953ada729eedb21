#include "lib/cgroup/controller.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <inttypes.h>

enum {
    CPU_PERIOD_US = 100000,
    LEAST_QUOTA_US = 1000,
    MOST_CPUS = 1 << 16,
    MOST_PIDS = 1 << 22,
};

static int set_number(const struct cgroup *group, const char *file, uint64_t value,
                      struct error *err)
{
    autofree char *text = xasprintf("%" PRIu64, value);
    return write_control(group->directory, file, text, err);
}

/* For files that a kernel has only if it accounts for swap. */
static int set_if_present(const struct cgroup *group, const char *file, uint64_t value,
                          struct error *err)
{
    return set_number(group, file, value, err) < 0 && err->code != ENOENT ? -1 : 0;
}

/* Swap is ruled out, or the limit would only make a runaway command slow. */
static int set_memory(const struct cgroup *group, uint64_t bytes, struct error *err)
{
    if (group->unified)
        return set_number(group, "memory.max", bytes, err) < 0
                   ? -1
                   : set_if_present(group, "memory.swap.max", 0, err);
    /* A parent can pass down "freeze instead of kill", which would hang the run. */
    if (set_number(group, "memory.limit_in_bytes", bytes, err) < 0 ||
        set_number(group, "memory.swappiness", 0, err) < 0 ||
        (cgroup_read_counter(group, "memory.oom_control", "oom_kill_disable") &&
         set_number(group, "memory.oom_control", 0, err) < 0))
        return -1;
    return set_if_present(group, "memory.memsw.limit_in_bytes", bytes, err);
}

static int set_cpus(const struct cgroup *group, uint64_t thousandths, struct error *err)
{
    const uint64_t most = (uint64_t)MOST_CPUS * 1000;
    uint64_t quota = (thousandths < most ? thousandths : most) * (CPU_PERIOD_US / 1000);
    if (quota < LEAST_QUOTA_US)
        return fail(err, "the least that the kernel takes is 0.01");
    if (group->unified) {
        autofree char *text = xasprintf("%" PRIu64 " %d", quota, CPU_PERIOD_US);
        return write_control(group->directory, "cpu.max", text, err);
    }
    if (set_number(group, "cpu.cfs_period_us", CPU_PERIOD_US, err) < 0)
        return -1;
    /* Version 1 refuses a quota above an ancestor's, which then holds the run to less. */
    return set_number(group, "cpu.cfs_quota_us", quota, err) < 0 && err->code != EINVAL ? -1 : 0;
}

static int set_pids(const struct cgroup *group, uint64_t count, struct error *err)
{
    return set_number(group, "pids.max", count < MOST_PIDS ? count : MOST_PIDS, err);
}

const struct controller CONTROLLERS[CONTROLLER_COUNT] = {
    {KEY_MEMORY,
     "memory",
     set_memory,
     {"memory.oom_control", "memory.events"},
     "oom_kill",
     "the memory limit was reached, and a process was killed"},
    {KEY_PIDS,
     "pids",
     set_pids,
     {"pids.events", "pids.events"},
     "max",
     "the process limit was reached, and a new process or thread was refused"},
    {KEY_CPUS, "cpu", set_cpus, {NULL, NULL}, NULL, NULL},
};
