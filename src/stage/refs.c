#include "stage/refs.h"

#include "base/directory.h"
#include "base/io.h"
#include "base/mem.h"
#include "base/text.h"

#include <fnmatch.h>

enum {
    MOST_REF_BYTES = 4096,
    MOST_PACKED_BYTES = 256 << 20,
    MOST_DEPTH = 32,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
};

bool is_object_id(const char *text)
{
    size_t len = strlen(text);
    return (len == SHA1_DIGITS || len == SHA256_DIGITS) && strspn(text, "0123456789abcdef") == len;
}

void refs_parse_packed(struct cursor text, json_t *refs)
{
    for (struct cursor line, digits; cursor_until(&text, '\n', &line);) {
        if (!cursor_until(&line, ' ', &digits))
            continue;
        autofree char *id = xstrndup((const char *)digits.at, digits.left);
        autofree char *name = xstrndup((const char *)line.at, line.left);
        if (is_object_id(id))
            (void)json_object_set_new_nocheck(refs, name, json_string(id));
    }
}

int repository_open(const struct repository *repository, const char *name, bool staged)
{
    const struct changes *changes = repository->changes;
    const struct tree_ends *ends = &changes->trees[repository->tree];
    autofree char *path = xasprintf("%s%s", repository->prefix, name);
    for (size_t i = repository->first; staged && i < repository->end; i = changes->items[i].end)
        if (changes->items[i].kind != CHANGE_NONE && streq(changes->items[i].relative, path))
            return open_regular(ends->upper, path);
    return open_regular(ends->real, path);
}

static bool is_ref(const char *name)
{
    return starts_with(name, "refs/") || streq(name, "HEAD") ||
           fnmatch("worktrees/*/HEAD", name, FNM_PATHNAME) == 0;
}

/* A file that is missing or unreadable takes the ref away. */
static void read_loose(int root, const char *path, size_t prefix_len, json_t *refs)
{
    autobuf struct buf text = {0};
    if (read_content(root, path, S_IFREG, MOST_REF_BYTES, &text) < 0) {
        (void)json_object_del(refs, path + prefix_len);
        return;
    }
    buf_truncate(&text, strcspn(buf_text(&text), "\n"));
    (void)json_object_set_new_nocheck(refs, path + prefix_len, json_from_text(buf_text(&text)));
}

static void walk_loose(int root, const char *path, size_t prefix_len, int depth, json_t *refs)
{
    autostrv struct strv names = {0};
    if (depth == MOST_DEPTH || list_names(root, path, &names) < 0) {
        if (is_ref(path + prefix_len))
            read_loose(root, path, prefix_len, refs);
        return;
    }
    for_each_string (name, &names) {
        autofree char *below = xasprintf("%s/%s", path, *name);
        walk_loose(root, below, prefix_len, depth + 1, refs);
    }
}

json_t *refs_read(const struct repository *repository, bool staged)
{
    static const char *const places[] = {"HEAD", "refs", "worktrees"};
    const struct tree_ends *ends = &repository->changes->trees[repository->tree];
    size_t prefix_len = strlen(repository->prefix);
    autojson json_t *loose = json_object();
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        autofree char *path = xasprintf("%s%s", repository->prefix, places[i]);
        walk_loose(ends->real, path, prefix_len, 0, loose);
    }
    for (size_t i = repository->first; staged && i < repository->end; i++) {
        const struct change *change = &repository->changes->items[i];
        if (change->kind != CHANGE_NONE && is_ref(change->relative + prefix_len))
            read_loose(ends->upper, change->relative, prefix_len, loose);
    }
    json_t *refs = json_object();
    autobuf struct buf packed = {0};
    autoclose int fd = repository_open(repository, "packed-refs", staged);
    if (fd >= 0 && read_all(fd, MOST_PACKED_BYTES, &packed) == 0)
        refs_parse_packed(cursor_over(packed.data, packed.len), refs);
    (void)json_object_update(refs, loose);
    return refs;
}
