/* Following paths on the host, at one system call for each new component. */
#include "host/home/placement_finder.h"
#include "lib/base/directory.h"
#include "lib/base/hash.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

#include <fcntl.h>
#include <limits.h>

enum {
    MOST_LINKS = 40,
};

void location_free(struct location *location)
{
    free(location->real);
    strv_free(&location->links);
}

static const struct known_file *look_at(struct finder *finder, const char *path)
{
    struct known_file *file =
        &finder->known[hash_bytes(HASH_START, path, strlen(path)) % FINDER_SLOTS];
    if (file->path && streq(file->path, path))
        return file;
    free(file->path);
    free(file->target);
    struct stat status;
    *file = (struct known_file){.path = xstrdup(path),
                                .mode = lstat(path, &status) == 0 ? status.st_mode : 0};
    if (S_ISLNK(file->mode)) {
        char text[PATH_MAX];
        ssize_t len = readlink(path, text, sizeof text);
        file->target = xstrndup(text, len > 0 ? (size_t)len : 0);
    }
    return file;
}

const char *finder_link_target(struct finder *finder, const char *link)
{
    return look_at(finder, link)->target;
}

/* Walks on from `real`, which is "" for the root. */
static bool walk(struct finder *finder, const char *path, struct buf *real,
                 struct location *location)
{
    if (path[0] == '/')
        buf_truncate(real, 0);
    for (size_t len; *(path += strspn(path, "/")); path += len) {
        len = strcspn(path, "/");
        size_t before = real->len;
        if (len <= 2 && strspn(path, ".") == len) {
            if (len == 2 && before > 0)
                buf_truncate(real, (size_t)(strrchr(real->data, '/') - real->data));
            continue;
        }
        buf_add_char(real, '/');
        buf_add(real, path, len);
        const struct known_file *file =
            S_ISDIR(location->mode) ? look_at(finder, real->data) : NULL;
        location->mode = file ? file->mode : 0;
        if (!file || !file->target)
            continue;
        if (location->links.count == MOST_LINKS ||
            policy_may_have_written(finder->policy, real->data))
            return false;
        strv_add(&location->links, real->data);
        autofree char *target = xstrdup(file->target);
        buf_truncate(real, before);
        location->mode = S_IFDIR;
        if (!walk(finder, target, real, location))
            return false;
    }
    return true;
}

bool finder_locate(struct finder *finder, const char *path, struct location *location)
{
    autobuf struct buf real = {0};
    *location = (struct location){.mode = S_IFDIR};
    if (!walk(finder, path, &real, location))
        return false;
    location->real = real.len ? buf_take(&real) : xstrdup("/");
    return !path_within(location->real, "/proc") && !path_within(location->real, "/dev");
}

static void add_matches(struct finder *finder, const char *path, struct strv *out)
{
    const char *star = strpbrk(path, "*?");
    if (!star) {
        strv_add(out, path);
        return;
    }
    const char *slash = memrchr(path, '/', (size_t)(star - path));
    const char *rest = strchrnul(star, '/');
    autofree char *parent = xstrndup(path, (size_t)(slash - path));
    autofree char *pattern = xstrndup(slash + 1, (size_t)(rest - slash - 1));
    autolocation struct location directory = {0};
    autostrv struct strv names = {0};
    if (!finder_locate(finder, parent, &directory) || !S_ISDIR(directory.mode) ||
        list_names(AT_FDCWD, directory.real, &names) < 0)
        return;
    for_each_string (name, &names) {
        autofree char *match = xasprintf("%s/%s%s", parent, *name, rest);
        if (!strpbrk(*name, "*?") && glob_match_name(pattern, *name, false))
            add_matches(finder, match, out);
    }
}

void finder_expand(struct finder *finder, const char *text, struct strv *out)
{
    if (!glob_has_wildcard(text)) {
        tool_paths_expand(&finder->paths, text, out);
        return;
    }
    autostrv struct strv patterns = {0};
    tool_paths_expand(&finder->paths, text, &patterns);
    for_each_string (pattern, &patterns)
        add_matches(finder, *pattern, out);
}

bool finder_is_data_directory(const struct finder *finder, const char *real)
{
    const char *home = finder->policy->home;
    if (path_within(home, real))
        return true;
    for_each_string (directory, &finder->wide) {
        if (path_within(*directory, real))
            return true;
    }
    const char *in_home = path_below(real, home);
    for_each_tool_row(row, tool_data)
    {
        if (in_home ? row->text[0] == '~' && glob_match_name(row->text + 2, in_home, true)
                    : row->text[0] == '/' &&
                          glob_cover_length(row->text, real) == (ptrdiff_t)strlen(real))
            return true;
    }
    return false;
}

bool is_system_path(const char *real)
{
    static const char *const system[] = {"/usr", "/bin", "/sbin", "/lib",  "/lib64",
                                         "/etc", "/opt", "/nix",  "/snap", "/home/linuxbrew"};
    for (size_t i = 0; i < ARRAY_LEN(system); i++) {
        if (path_within(real, system[i]))
            return true;
    }
    return false;
}
