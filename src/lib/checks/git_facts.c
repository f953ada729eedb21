#include "lib/checks/git_facts.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/policy/protected.h"

#include <fcntl.h>

enum {
    MOST_POINTER_BYTES = 1 << 20, /* as in git */
};

unsigned git_marks_at(int directory, const char *name, bool in_doubt)
{
    unsigned marks = 0;
    for (unsigned mark = 1; mark < MARK_END; mark <<= 1) {
        autofree char *entry = path_join(name, git_mark_name(mark));
        struct stat status;
        if (fstatat(directory, entry, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
            (in_doubt && errno != ENOENT && errno != ENOTDIR))
            marks |= mark;
    }
    return marks;
}

static bool is_git_dir(const char *path, bool in_doubt)
{
    autofree char *name = protected_fold(path_name(path));
    return streq(name, ".git") || git_shape_is_complete(git_marks_at(AT_FDCWD, path, in_doubt));
}

bool git_is_guarded(const char *path)
{
    return is_git_dir(path, true);
}

bool git_is_surely_guarded(const char *path)
{
    return is_git_dir(path, false);
}

enum git_role git_locate(const char *path, const char *folded, char **git_dir)
{
    /* The two spellings have their slashes in step. The outermost role wins. */
    const char *slash = path;
    for (const char *at = folded; at && slash; at = strchr(at + 1, '/')) {
        enum git_role role = git_role_of(at + 1);
        if (role != GIT_ORDINARY) {
            autofree char *directory = xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
            if (git_is_guarded(directory)) {
                *git_dir = steal(directory);
                return role;
            }
        }
        slash = strchr(slash + 1, '/');
    }
    return streq(path_name(folded), ".git") ? GIT_POINTER : GIT_ORDINARY;
}

char *git_pointer_target(const char *pointer, const char *named)
{
    autofree char *parent = path_parent(pointer);
    autofree char *joined = path_join(parent, named);
    return real_path(joined);
}

static bool read_pointer(const char *path, struct buf *content, bool *shortage)
{
    bool read = end_read(&(struct file_place){-1, path}, MOST_POINTER_BYTES, content) == 0;
    *shortage |= !read && errno_is_shortage();
    return read;
}

char *git_dir_behind(const char *dot_git, bool *shortage)
{
    struct stat status;
    if (lstat(dot_git, &status) < 0 || S_ISDIR(status.st_mode))
        return xstrdup(dot_git);
    autofree char *real = real_path(dot_git);
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode))
        return steal(real);
    autobuf struct buf content = {0};
    autofree char *named =
        read_pointer(real, &content, shortage) ? git_pointer_parse(&content) : NULL;
    if (named)
        return git_pointer_target(dot_git, named);
    /* What is written to a file of another name is not judged, so that may name anything soon. */
    return streq(real, dot_git) ? NULL : steal(real);
}

char *git_worktree_owner(const char *git_dir)
{
    autofree char *parent = path_parent(git_dir);
    autofree char *owner = path_parent(parent);
    return streq(path_name(parent), "worktrees") && git_is_surely_guarded(owner) ? steal(owner)
                                                                                 : NULL;
}

char *git_common_dir(const char *git_dir, bool *shortage)
{
    autofree char *pointer = path_join(git_dir, "commondir");
    autobuf struct buf content = {0};
    if (read_pointer(pointer, &content, shortage)) {
        buf_truncate(&content, strcspn(buf_text(&content), "\r\n"));
        return git_pointer_target(pointer, buf_text(&content));
    }
    char *owner = git_worktree_owner(git_dir);
    return owner ? owner : xstrdup(git_dir);
}
