#include "host/boundary/uncovered_paths.h"

#include "lib/base/mem.h"

#include <fcntl.h>
#include <sys/stat.h>

static uint64_t identity_of(const char *path)
{
    struct statx status = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return 0;
    return (status.stx_ino << 32 ^ (uint64_t)status.stx_btime.tv_nsec << 1) | 1;
}

void uncovered_paths_add(struct uncovered_paths *uncovered_paths, const char *path)
{
    uncovered_paths->list =
        array_grow(uncovered_paths->list, uncovered_paths->count, sizeof *uncovered_paths->list);
    uncovered_paths->list[uncovered_paths->count++] =
        (struct uncovered_path){xstrdup(path), identity_of(path)};
}

int uncovered_paths_check(struct uncovered_paths *uncovered_paths, struct error *err)
{
    for (size_t i = 0; i < uncovered_paths->count; i++) {
        struct uncovered_path *uncovered_path = &uncovered_paths->list[i];
        uint64_t identity = identity_of(uncovered_path->path);
        if (identity != 0 && identity != uncovered_path->identity) {
            error_set(err, 0,
                      "the hidden %s was created or replaced outside, and a container "
                      "cannot hide it again, so the run was ended",
                      uncovered_path->path);
            return fail_with_fix(err, "start the command again");
        }
        uncovered_path->identity = identity;
    }
    return 0;
}
