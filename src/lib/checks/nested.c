/* Finds the repositories inside the grants without a scan: the first change in a directory looks
 * for one there and above, and a table remembers that it did. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/survey.h"

#include <fcntl.h>
#include <limits.h>

enum {
    MOST_REMEMBERED = 1024,
    /* A survey goes by paths, and needs room for those beneath the repository. */
    LONGEST_REPOSITORY_PATH = PATH_MAX / 2,
};

static enum survey_result survey_once(struct checker *checker, const char *path)
{
    struct strv *known = &checker->git.repositories;
    survey_begin(checker);
    if (!strv_contains(known, path)) {
        if (known->count >= MOST_REMEMBERED)
            strv_remove(known, known->count / 2);
        survey_repository(checker, path);
        if (!checker->scope.incomplete && !checker->git.met_closed)
            strv_add(known, path);
    }
    return survey_end(checker);
}

static enum survey_result failed_lookup(void)
{
    if (errno == ENOENT)
        return SURVEY_DONE;
    if (errno_is_shortage())
        return SURVEY_SHORTAGE;
    return errno == EACCES ? SURVEY_CLOSED : SURVEY_DOUBT;
}

static enum survey_result survey_if_repository(struct checker *checker, const char *directory)
{
    struct stat status;
    autofree char *dot_git = path_join(directory, ".git");
    autofree char *head = path_join(directory, "HEAD");
    enum survey_result result =
        lstat(dot_git, &status) == 0 ? survey_once(checker, dot_git) : failed_lookup();
    if (result == SURVEY_DONE && lstat(head, &status) == 0 && git_is_surely_guarded(directory))
        return survey_once(checker, directory);
    return result;
}

/* Opens a directory in pieces, since the kernel takes no path longer than PATH_MAX. */
static int open_long(const char *path)
{
    int fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    while (fd >= 0 && *path) {
        size_t len = (size_t)(strchrnul(path + strnlen(path, PATH_MAX / 2), '/') - path);
        autofree char *piece = xstrndup(path + 1, len - 1);
        autoclose int above = fd;
        fd = openat(above, piece, O_PATH | O_DIRECTORY | O_CLOEXEC);
        path += len;
    }
    return fd;
}

static enum survey_result look_far_down(const char *directory)
{
    autoclose int fd = open_long(directory);
    struct stat status;
    if (fd < 0)
        return failed_lookup();
    if (fstatat(fd, ".git", &status, AT_SYMLINK_NOFOLLOW) == 0)
        return SURVEY_TOO_LONG;
    if (errno != ENOENT)
        return failed_lookup();
    return git_shape_is_complete(git_marks_at(fd, ".", true)) ? SURVEY_TOO_LONG : SURVEY_DONE;
}

static enum survey_result look_in(struct checker *checker, const char *path, size_t len)
{
    autofree char *directory = xstrndup(path, len);
    enum survey_result result = len > LONGEST_REPOSITORY_PATH
                                    ? look_far_down(directory)
                                    : survey_if_repository(checker, directory);
    if (result != SURVEY_DONE || !checker->has_link_globs)
        return result;
    survey_begin(checker);
    survey_glob_links(&checker->scope, directory, directory);
    return survey_end(checker);
}

static size_t parent_length(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash ? (size_t)(slash - path) : 0;
}

enum survey_result nested_survey(struct checker *checker, const char *path)
{
    /* One that the command is only now making has nothing to find. */
    if (ends_with(path, "/.git") && survey_once(checker, path) == SURVEY_SHORTAGE)
        return SURVEY_SHORTAGE;
    size_t parent = parent_length(path, strlen(path));
    size_t known = parent;
    enum survey_result worst = SURVEY_DONE;
    for (; known > 0; known = parent_length(path, known)) {
        uint64_t hash = checker_hash(atomic_load(&checker->seed), path, known);
        if (atomic_load(&checker->looked_in[hash % LOOKED_IN_SLOTS]) == hash)
            break;
        enum survey_result result = look_in(checker, path, known);
        worst = result > worst ? result : worst;
    }
    /* Only now, since an entry also vouches for the directories above it. */
    for (size_t len = parent; worst == SURVEY_DONE && len > known; len = parent_length(path, len)) {
        uint64_t hash = checker_hash(atomic_load(&checker->seed), path, len);
        atomic_store(&checker->looked_in[hash % LOOKED_IN_SLOTS], hash);
    }
    return worst;
}

void nested_forget(struct checker *checker, const char *directory)
{
    struct strv *known = &checker->git.repositories;
    atomic_fetch_add(&checker->seed, 0x9e3779b97f4a7c15U);
    hold_lock(&checker->mutex);
    for (size_t i = known->count; i-- > 0;) {
        if (path_within(known->items[i], directory))
            strv_remove(known, i);
    }
}
