#include "host/settings/resolve.h"

#include "lib/base/hash.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>

static const struct known_file directory = {.mode = S_IFDIR};
static const struct known_file absent_file = {.absent = true};
static const struct known_file out_of_reach = {0};

static struct known_file *slot_for(struct resolver *resolver, const char *path, size_t len)
{
    return &resolver->slots[hash_bytes(HASH_START, path, len) % RESOLVER_SLOTS];
}

static void replace(struct known_file *slot, struct known_file file)
{
    free(slot->path);
    free(slot->link_text);
    *slot = file;
}

const struct known_file *resolver_look(struct resolver *resolver, const char *path)
{
    struct known_file *file = slot_for(resolver, path, strlen(path));
    if (file->path && streq(file->path, path))
        return file;
    replace(file, (struct known_file){.path = xstrdup(path)});
    struct stat status;
    if (lstat(path, &status) == 0)
        file->mode = status.st_mode;
    else
        file->absent = errno == ENOENT || errno == ENOTDIR;
    char text[PATH_MAX];
    ssize_t len = S_ISLNK(file->mode) ? readlink(path, text, sizeof text) : 0;
    file->link_text = len > 0 ? xstrndup(text, (size_t)len) : NULL;
    return file;
}

struct location resolver_locate(struct resolver *resolver, const char *path)
{
    autofree char *pending = xstrdup(path);
    autobuf struct buf real = {0}; /* "" for the root */
    struct strv links = {0};
    const struct known_file *file = &directory;
    size_t entered = 0;        /* so much of `real` is a directory, and the rest needs no look */
    const char *own = pending; /* before this, `pending` is the text of links */
    size_t followed = 0;
    for (const char *at = pending; *(at += strspn(at, "/"));) {
        size_t parent = real.len;
        size_t len = strcspn(at, "/");
        /* A command can enter each directory by itself, so each name gets the kernel's limit. */
        if (at >= own) {
            own = at + len;
            followed = 0;
        }
        if (len > 2 || strspn(at, ".") < len) {
            buf_add_char(&real, '/');
            buf_add(&real, at, len);
            if (parent == entered)
                file = resolver_look(resolver, real.data);
            else if (file->mode)
                file = &absent_file;
        } else if (len == 2 && parent > 0) {
            buf_truncate(&real, (size_t)(strrchr(real.data, '/') - real.data));
            file = real.len <= entered ? &directory : file;
        }
        at += len;
        if (file->link_text)
            strv_add(&links, real.data);
        if (file->link_text && ++followed > RESOLVER_MOST_LINKS) {
            file = &out_of_reach;
        } else if (file->link_text) {
            autofree char *before = pending;
            pending = xasprintf("%s%s", file->link_text, at);
            own = pending + strlen(file->link_text) + (own - at);
            at = pending;
            buf_truncate(&real, *at == '/' ? 0 : parent);
            file = &directory;
        }
        if (S_ISDIR(file->mode))
            entered = real.len;
    }
    return (struct location){xstrdup(real.len ? real.data : "/"), file->mode, file->absent, links};
}

char *resolve_path(struct resolver *resolver, const char *path, bool *absent)
{
    bool is_own =
        path_within(path, "/proc") || path_within(path, "/dev/fd") || starts_with(path, "/dev/std");
    autolocation struct location location =
        is_own ? (struct location){.real = xstrdup(path)} : resolver_locate(resolver, path);
    if (absent)
        *absent = location.absent;
    return steal(location.real);
}

void resolver_learn(struct resolver *resolver, const char *real)
{
    for (size_t len = 1; real[len - 1]; len++) {
        if (real[len] == '/' || real[len] == '\0')
            replace(slot_for(resolver, real, len),
                    (struct known_file){xstrndup(real, len), .mode = S_IFDIR});
    }
}

void resolver_free(struct resolver *resolver)
{
    for_each_in (slot, resolver->slots)
        replace(slot, (struct known_file){0});
}

void location_free(struct location *location)
{
    free(location->real);
    strv_free(&location->links);
}
