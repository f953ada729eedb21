/* Protected files that git removes, and whether they are put back. */
#include "host/git/history.h"
#include "lib/base/io.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

static bool is_reverted(const struct git_versions *versions, const char *name,
                        const struct buf *excluded)
{
    autobuf struct buf revert = {0};
    autobuf struct buf parents = {0};
    return GIT(versions, excluded, &revert, "--literal-pathspecs", "log", "--ignore-missing",
               "--format=%H", "--diff-filter=D", "--no-renames", "--grep=^This reverts commit ",
               "HEAD", "--stdin", "--", name) &&
           revert.len > 0 && versions->tips.len > 0 &&
           GIT(versions, &versions->tips, &parents, "--literal-pathspecs", "log",
               "--ignore-missing", "--format=%P", "--diff-filter=A", "--no-renames", "--stdin",
               "--", name) &&
           strspn(buf_text(&parents), "\n") < parents.len;
}

/* Before the first removal, since a branch may be deleted once it is merged. */
static void list_named(struct git_versions *versions)
{
    if (versions->named.len == 0)
        (void)GIT(versions, NULL, &versions->named, "rev-list", "--no-walk=unsorted", "--all");
}

bool git_versions_lack(struct git_versions *versions, const char *path)
{
    git_versions_begin(versions);
    const char *name = versions->note ? history_name(versions, path) : NULL;
    autostrv struct strv tips = {0};
    autostrv struct strv known = {0};
    if (name)
        history_list(versions, name, "", &known);
    if (known.count == 0 || strchr(name, '\n'))
        return false;
    list_named(versions);
    autobuf struct buf head = {0};
    autobuf struct buf excluded = {0};
    autobuf struct buf questions = {0};
    autostrv struct strv named = {0};
    history_exclude(versions, &excluded);
    strv_split(&named, buf_text(&versions->named), "\n");
    strv_split(&tips, buf_text(&versions->tips), "\n");
    for_each_string (tip, &tips) {
        if (strv_contains(&named, *tip))
            buf_printf(&questions, "%s:%s\n", *tip, name);
    }
    if (GIT(versions, &excluded, &head, "rev-list", "-1", "--ignore-missing", "HEAD", "--stdin") &&
        head.len == 0)
        buf_printf(&questions, "HEAD:%s\n", name);
    autobuf struct buf answers = {0};
    return (GIT(versions, &questions, &answers, "cat-file", "--batch-check=%(objecttype)") &&
            strstr(buf_text(&answers), " missing\n")) ||
           is_reverted(versions, name, &excluded);
}

void git_versions_remember(struct git_versions *versions, const char *path, mode_t mode,
                           const struct buf *content)
{
    list_named(versions);
    struct removed_file *file = array_add(versions->removed, versions->removed_count,
                                          (struct removed_file){xstrdup(path), .mode = mode});
    buf_add(&file->content, content->data, content->len);
    autofree char *version =
        S_ISREG(mode) ? history_version(versions, history_name(versions, path), content) : NULL;
    autojson json_t *record = history_read_record(versions);
    if (version && !json_is_true(json_object_get(record, version)))
        (void)history_record(versions, true, version);
}

/* A sandbox may have put a link on the way, so none is followed. */
static int open_or_make(const char *directory)
{
    int fd = open_without_links(AT_FDCWD, directory, O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    autofree char *above = path_parent(directory);
    autoclose int parent = open_or_make(above);
    if (parent < 0 || mkdirat(parent, path_name(directory), 0777) < 0)
        return -1;
    return openat(parent, path_name(directory), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool put_back(const struct removed_file *file)
{
    autofree char *directory = path_parent(file->path);
    autoclose int parent = open_or_make(directory);
    const char *name = path_name(file->path);
    if (S_ISLNK(file->mode))
        return symlinkat(buf_text(&file->content), parent, name) == 0;
    autoclose int fd =
        openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode & ACCESSPERMS);
    return fd >= 0 && write_all(fd, file->content.data, file->content.len) == 0;
}

bool git_versions_put_back(const struct git_versions *versions, const char *path)
{
    const struct removed_file *last = NULL;
    for (size_t i = versions->removed_count; i-- > 0;) {
        const struct removed_file *file = &versions->removed[i];
        if (!streq(file->path, path))
            continue;
        autofree char *version =
            history_version(versions, history_name(versions, path), &file->content);
        if (version && !history_has(versions, version))
            return put_back(file);
        last = last ? last : file;
    }
    return last && put_back(last);
}

void removed_end(struct git_versions *versions, struct strv *restored)
{
    for (size_t i = versions->removed_count; i-- > 0;) {
        struct removed_file *file = &versions->removed[i];
        struct stat status;
        if (restored && lstat(file->path, &status) < 0 &&
            !git_versions_lack(versions, file->path) && put_back(file))
            strv_add(restored, file->path);
        free(file->path);
        buf_free(&file->content);
    }
    free(versions->removed);
}
