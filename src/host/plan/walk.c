#include "host/plan/walk.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/write_scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

struct walk {
    const struct policy *policy;
    const struct read_index *reads;
    const struct rule **globs;
    size_t glob_count;
    struct strv pending; /* directories still to be read */
    struct strv *found;
    struct strv *targets;
};

static bool any_glob(const struct walk *walk, bool (*test)(const struct rule *, const char *),
                     const char *path)
{
    for (size_t i = 0; i < walk->glob_count; i++) {
        if (test(walk->globs[i], path))
            return true;
    }
    return false;
}

static bool reopens_below(const struct walk *walk, const char *directory)
{
    return write_rules_reach_below(walk->policy, KEY_ALLOW_READ, directory) ||
           write_rules_reach_below(walk->policy, KEY_ALLOW_WRITE, directory);
}

static bool worth_entering(const struct walk *walk, const char *directory)
{
    const struct layout *layout = &walk->policy->layout;
    bool in_view = layout_shows_host(layout, directory) || layout_has_below(layout, directory) ||
                   layout_find(layout, directory)->kind == AREA_PRIVATE;
    return in_view && !streq(directory, "/proc") && any_glob(walk, rule_reaches_below, directory) &&
           (!read_index_hides(walk->reads, directory) || reopens_below(walk, directory));
}

static void visit(struct walk *walk, const char *path, unsigned type, bool in_hidden)
{
    struct stat status;
    if (type == DT_UNKNOWN && lstat(path, &status) == 0)
        type = IFTODT(status.st_mode);
    if (any_glob(walk, rule_covers, path) && read_index_hides(walk->reads, path) != in_hidden) {
        if (type != DT_LNK)
            strv_add(walk->found, path);
        else if (!in_hidden)
            strv_add_owned(walk->targets, real_path(path));
    }
    if (type == DT_DIR && worth_entering(walk, path))
        strv_add(&walk->pending, path);
}

static int read_directory(struct walk *walk, const char *directory, struct error *err)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        close_fd(&fd);
        if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
            return 0;
        if (errno != EACCES)
            return fail_errno(err, "cannot match the read globs in %s", directory);
        /* Names in it may still be opened by a command that guesses them, or that owns it. */
        struct stat status;
        if (faccessat(AT_FDCWD, directory, X_OK, AT_EACCESS) == 0 ||
            (lstat(directory, &status) == 0 ? status.st_uid == geteuid() : errno == EACCES))
            strv_add(walk->targets, directory);
        return 0;
    }
    bool in_hidden = read_index_hides(walk->reads, directory);
    for (const struct dirent *entry; (entry = directory_next(stream));) {
        autofree char *path = path_join(directory, entry->d_name);
        visit(walk, path, entry->d_type, in_hidden);
    }
    int result = errno ? fail_errno(err, "cannot match the read globs in %s", directory) : 0;
    (void)closedir(stream);
    return result;
}

/* A base beneath another is usually reached from that one, and is then not read twice. */
static bool reached_from_above(const struct walk *walk, const struct strv *bases, const char *base)
{
    for_each_string (other, bases) {
        if (!streq(*other, base) && path_within(base, *other) && worth_entering(walk, base))
            return true;
    }
    return false;
}

int walk_read_globs(const struct policy *policy, const struct read_index *reads, struct strv *found,
                    struct strv *targets, struct error *err)
{
    struct walk walk = {.policy = policy, .reads = reads, .found = found, .targets = targets};
    autostrv struct strv bases = {0};
    static const enum key keys[] = {KEY_DENY_READ, KEY_ALLOW_READ};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        for_each_rule (rule, policy, keys[i]) {
            if (!rule->glob)
                continue;
            array_add(walk.globs, walk.glob_count, rule);
            strv_add_owned(&bases, rule_base(rule));
        }
    }
    strv_sort_unique(&bases);
    for_each_string (base, &bases) {
        strv_add(found, *base);
        if (!reached_from_above(&walk, &bases, *base))
            strv_add(&walk.pending, *base);
    }
    int result = 0;
    while (result == 0 && walk.pending.count > 0) {
        autofree char *directory = xstrdup(walk.pending.items[walk.pending.count - 1]);
        strv_remove(&walk.pending, walk.pending.count - 1);
        result = read_directory(&walk, directory, err);
    }
    strv_free(&walk.pending);
    free(walk.globs);
    return result;
}

int walk_hides(const struct policy *policy, const char *path, struct error *err)
{
    autostrv struct strv found = {0};
    autostrv struct strv targets = {0};
    struct read_index *reads = read_index_new(policy);
    int result =
        read_index_hides(reads, path) ? 0 : walk_read_globs(policy, reads, &found, &targets, err);
    read_index_free(reads);
    for_each_string (target, &targets) {
        if (result == 0 && path_within(path, *target))
            result = 1;
    }
    return result;
}
