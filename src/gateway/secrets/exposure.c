#include "gateway/secrets/exposure.h"

#include "gateway/secrets/mask.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    MOST_LINKS = 40,
};

/* Walks as the kernel does, since a link in the middle of a chain matters as much as its ends.
 * Unless the path is redirected, *real is where the walk ended. */
static enum exposure walk(const struct policy *policy, const char *path, char **real)
{
    enum exposure exposure = EXPOSURE_NONE;
    autofree char *directory = xstrdup("/");
    autofree char *todo = xstrdup(path);
    const char *rest = todo;
    for (int links = 0; *(rest += strspn(rest, "/"));) {
        autofree char *name = xstrndup(rest, strcspn(rest, "/"));
        autofree char *step = path_join(directory, name);
        rest += strlen(name);
        path_clean(step);
        char target[PATH_MAX];
        ssize_t len = readlink(step, target, sizeof target);
        if (policy_may_have_written(policy, step))
            exposure = EXPOSURE_WRITABLE;
        if (len <= 0) {
            free(directory);
            directory = steal(step);
            continue;
        }
        if (policy_may_have_written(policy, step) || ++links > MOST_LINKS)
            return EXPOSURE_REDIRECTED;
        if (target[0] == '/')
            directory[1] = '\0';
        char *longer = xasprintf("%.*s/%s", (int)len, target, rest);
        free(todo);
        rest = todo = longer;
    }
    *real = steal(directory);
    return exposure;
}

enum exposure exposure_of(const struct policy *policy, const char *path)
{
    autofree char *real = NULL;
    return walk(policy, path, &real);
}

int read_private_file(const struct policy *policy, const char *path, struct buf *out,
                      struct error *err)
{
    /* What was walked is opened without links, so none can be slipped in meanwhile. */
    autofree char *real = NULL;
    if (walk(policy, path, &real) == EXPOSURE_REDIRECTED) {
        error_set(err, 0, "%s leads through a symbolic link that the sandbox can change", path);
        return fail_with_fix(err, "name the file that the link leads to");
    }
    autoclose int fd = open_without_links(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s is not a regular file", path);
    if (status.st_size > MOST_MASKED_BYTES)
        return fail(err, "%s is larger than %d MiB", path, MOST_MASKED_BYTES >> 20);
    char *room = buf_reserve(out, (size_t)status.st_size);
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, (size_t)status.st_size));
    if (got < 0)
        return fail_errno(err, "cannot read %s", path);
    buf_commit(out, (size_t)got);
    return got == status.st_size ? 0 : fail(err, "%s changed while it was being read", path);
}
