#include "judge/git_facts.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/protected.h"

#include <fcntl.h>

unsigned git_marks_at(int directory, const char *name, unsigned *unknown)
{
    unsigned marks = 0;
    *unknown = 0;
    for (unsigned mark = 1; mark < MARK_END; mark <<= 1) {
        autofree char *entry = path_join(name, git_mark_name(mark));
        struct stat status;
        if (fstatat(directory, entry, &status, AT_SYMLINK_NOFOLLOW) == 0)
            marks |= mark;
        else if (errno != ENOENT && errno != ENOTDIR)
            *unknown |= mark;
    }
    return marks;
}

static bool is_git_dir(const char *path, bool in_doubt)
{
    autofree char *name = protected_fold(path_name(path));
    if (streq(name, ".git"))
        return true;
    unsigned unknown = 0;
    unsigned marks = git_marks_at(AT_FDCWD, path, &unknown);
    return git_shape_is_complete(in_doubt ? marks | unknown : marks);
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
