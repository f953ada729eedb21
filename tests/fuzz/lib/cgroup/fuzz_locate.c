#include "lib/cgroup/locate.h"

#include <assert.h>
#include <stdlib.h>

/* The input is /proc/self/cgroup, a NUL, and /proc/self/mountinfo. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor mounts = cursor_over(data, size);
    struct cursor cgroups;
    (void)cgroup_counter(mounts, "max");
    if (!cursor_until(&mounts, '\0', &cgroups))
        return 0;
    for (int version = 1; version <= 2; version++) {
        char *found = cgroup_locate(cgroups, mounts, version == 1 ? "cpu" : NULL);
        assert(!found || *found == '/');
        free(found);
    }
    return 0;
}
