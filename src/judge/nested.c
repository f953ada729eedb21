/* Finds the repositories inside the grants without a scan: the first change in a directory looks
 * for a .git there and above, and a table remembers that it did. */
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/state.h"
#include "judge/survey.h"

enum {
    MOST_REMEMBERED = 1024,
};

static bool survey_once(struct judge *judge, const char *dot_git)
{
    (void)pthread_mutex_lock(&judge->mutex);
    judge->scope.incomplete = false;
    if (!strv_contains(&judge->repositories, dot_git)) {
        if (judge->repositories.count == MOST_REMEMBERED)
            strv_remove(&judge->repositories, 0);
        survey_repository(&judge->scope, dot_git);
        if (!judge->scope.incomplete)
            strv_add(&judge->repositories, dot_git);
    }
    bool complete = !judge->scope.incomplete;
    (void)pthread_mutex_unlock(&judge->mutex);
    return complete;
}

static size_t parent_length(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash ? (size_t)(slash - path) : 0;
}

bool nested_meet(struct judge *judge, const char *path)
{
    /* One that the command is only now making has nothing to find. */
    if (ends_with(path, "/.git") && !survey_once(judge, path))
        return false;
    size_t parent = parent_length(path, strlen(path));
    size_t known = parent;
    bool certain = true;
    for (; known > 0; known = parent_length(path, known)) {
        uint64_t hash = judge_hash(atomic_load(&judge->seed), path, known);
        if (atomic_load(&judge->looked_in[hash % LOOKED_IN_SLOTS]) == hash)
            break;
        autofree char *dot_git = xasprintf("%.*s/.git", (int)known, path);
        struct stat status;
        if (lstat(dot_git, &status) < 0)
            certain = certain && (errno == ENOENT || errno == ENAMETOOLONG);
        else if (!survey_once(judge, dot_git))
            return false;
    }
    /* Only now, since an entry also vouches for the directories above it. */
    for (size_t len = parent; certain && len > known; len = parent_length(path, len)) {
        uint64_t hash = judge_hash(atomic_load(&judge->seed), path, len);
        atomic_store(&judge->looked_in[hash % LOOKED_IN_SLOTS], hash);
    }
    return true;
}

void nested_forget(struct judge *judge, const char *directory)
{
    atomic_fetch_add(&judge->seed, 0x9e3779b97f4a7c15U);
    (void)pthread_mutex_lock(&judge->mutex);
    for (size_t i = judge->repositories.count; i-- > 0;) {
        if (path_within(judge->repositories.items[i], directory))
            strv_remove(&judge->repositories, i);
    }
    (void)pthread_mutex_unlock(&judge->mutex);
}
