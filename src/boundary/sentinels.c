#include "boundary/sentinels.h"

#include "base/mem.h"

#include <fcntl.h>
#include <sys/stat.h>

static uint64_t identity_of(const char *path)
{
    struct statx status = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return 0;
    return (status.stx_ino << 32 ^ (uint64_t)status.stx_btime.tv_nsec << 1) | 1;
}

void sentinels_add(struct sentinels *sentinels, const char *path)
{
    sentinels->list = array_grow(sentinels->list, sentinels->count, sizeof *sentinels->list);
    sentinels->list[sentinels->count++] = (struct sentinel){xstrdup(path), identity_of(path)};
}

int sentinels_check(struct sentinels *sentinels, struct error *err)
{
    for (size_t i = 0; i < sentinels->count; i++) {
        struct sentinel *sentinel = &sentinels->list[i];
        uint64_t identity = identity_of(sentinel->path);
        if (identity != 0 && identity != sentinel->identity) {
            error_set(err, 0,
                      "the hidden %s was created or replaced outside, and a container "
                      "cannot hide it again, so the run was ended",
                      sentinel->path);
            return fail_with_fix(err, "start the command again");
        }
        sentinel->identity = identity;
    }
    return 0;
}
