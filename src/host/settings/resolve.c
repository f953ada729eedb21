#include "host/settings/resolve.h"

#include "lib/base/hash.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static struct resolved *slot_for(struct resolver *resolver, const char *path, size_t len)
{
    return &resolver->slots[hash_bytes(HASH_START, path, len) % RESOLVER_SLOTS];
}

static const struct resolved *recall(struct resolver *resolver, const char *path, size_t len)
{
    const struct resolved *slot = slot_for(resolver, path, len);
    return slot->path && strncmp(slot->path, path, len) == 0 && !slot->path[len] ? slot : NULL;
}

/* Takes `real`. */
static const struct resolved *remember(struct resolver *resolver, const char *path, size_t len,
                                       char *real, bool absent)
{
    struct resolved *slot = slot_for(resolver, path, len);
    free(slot->path);
    free(slot->real);
    slot->path = xstrndup(path, len);
    slot->real = real;
    slot->absent = absent;
    return slot;
}

static bool means_absent(int code)
{
    return code == ENOENT || code == ENOTDIR;
}

/* Resolves the component of `path` from the slash at `from` up to `to`. */
static const struct resolved *descend(struct resolver *resolver, const struct resolved *parent,
                                      const char *path, size_t from, size_t to)
{
    size_t parent_len = parent && parent->real[1] ? strlen(parent->real) : 0;
    char *real = xmalloc(parent_len + to - from + 1);
    *(char *)mempcpy(mempcpy(real, parent ? parent->real : "", parent_len), path + from,
                     to - from) = '\0';
    bool absent = parent && parent->absent;
    char first;
    if (!absent && readlink(real, &first, 1) < 0) {
        absent = means_absent(errno);
    } else if (!absent) {
        autofree char *link = real;
        real = real_path(link);
        absent = access(real, F_OK) < 0 && means_absent(errno);
    }
    return remember(resolver, path, to, real, absent);
}

char *resolve_path(struct resolver *resolver, const char *path, bool *absent)
{
    if (absent)
        *absent = false;
    if (streq(path, "/") || path_within(path, "/proc") || path_within(path, "/dev/fd") ||
        starts_with(path, "/dev/std"))
        return xstrdup(path);
    const struct resolved *known = NULL;
    size_t done = strlen(path);
    while (done > 0 && !(known = recall(resolver, path, done))) {
        const char *slash = memrchr(path, '/', done);
        done = slash ? (size_t)(slash - path) : 0;
    }
    while (path[done]) {
        size_t next = (size_t)(strchrnul(path + done + 1, '/') - path);
        known = descend(resolver, known, path, done, next);
        done = next;
    }
    if (absent && known)
        *absent = known->absent;
    return xstrdup(known ? known->real : path);
}

void resolver_learn(struct resolver *resolver, const char *real)
{
    for (size_t len = 1; real[len - 1] && real[1]; len++) {
        if (real[len] == '/' || real[len] == '\0')
            remember(resolver, real, len, xstrndup(real, len), false);
    }
}

void resolver_free(struct resolver *resolver)
{
    for (size_t i = 0; i < RESOLVER_SLOTS; i++) {
        free(steal(resolver->slots[i].path));
        free(steal(resolver->slots[i].real));
    }
}
