/* Finds the repositories inside the grants without a scan: the first change in a directory looks
 * for one there and above, and a table remembers that it did. */
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/git_facts.h"
#include "judge/state.h"
#include "judge/survey.h"

enum {
    MOST_REMEMBERED = 1024,
};

static void begin_survey(struct judge *judge)
{
    (void)pthread_mutex_lock(&judge->mutex);
    judge->scope.incomplete = judge->git.met_closed = false;
}

static enum meeting end_survey(struct judge *judge)
{
    enum meeting meeting = judge->git.met_closed ? MET_CLOSED : MET;
    if (judge->scope.incomplete)
        meeting = MET_SHORTAGE;
    (void)pthread_mutex_unlock(&judge->mutex);
    return meeting;
}

static enum meeting survey_once(struct judge *judge, const char *path)
{
    struct strv *known = &judge->git.repositories;
    begin_survey(judge);
    if (!strv_contains(known, path)) {
        if (known->count >= MOST_REMEMBERED)
            strv_remove(known, known->count / 2);
        survey_repository(judge, path);
        if (!judge->scope.incomplete && !judge->git.met_closed)
            strv_add(known, path);
    }
    return end_survey(judge);
}

static enum meeting look_in(struct judge *judge, const char *path, size_t len)
{
    struct stat status;
    autofree char *entry = xasprintf("%.*s/.git", (int)len, path);
    enum meeting meeting = MET;
    if (lstat(entry, &status) == 0)
        meeting = survey_once(judge, entry);
    else if (errno != ENOENT && errno != ENAMETOOLONG)
        return errno == EACCES ? MET_CLOSED : MET_DOUBT;
    memcpy(entry + len, "/HEAD", sizeof "/HEAD");
    bool has_head = lstat(entry, &status) == 0;
    entry[len] = '\0';
    if (meeting == MET && has_head && git_is_surely_guarded(entry))
        meeting = survey_once(judge, entry);
    if (meeting != MET || !judge->has_link_globs)
        return meeting;
    begin_survey(judge);
    survey_glob_links(&judge->scope, entry, entry);
    return end_survey(judge);
}

static size_t parent_length(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash ? (size_t)(slash - path) : 0;
}

enum meeting nested_meet(struct judge *judge, const char *path)
{
    /* One that the command is only now making has nothing to find. */
    if (ends_with(path, "/.git") && survey_once(judge, path) == MET_SHORTAGE)
        return MET_SHORTAGE;
    size_t parent = parent_length(path, strlen(path));
    size_t known = parent;
    enum meeting worst = MET;
    for (; known > 0; known = parent_length(path, known)) {
        uint64_t hash = judge_hash(atomic_load(&judge->seed), path, known);
        if (atomic_load(&judge->looked_in[hash % LOOKED_IN_SLOTS]) == hash)
            break;
        enum meeting meeting = look_in(judge, path, known);
        worst = meeting > worst ? meeting : worst;
    }
    /* Only now, since an entry also vouches for the directories above it. */
    for (size_t len = parent; worst == MET && len > known; len = parent_length(path, len)) {
        uint64_t hash = judge_hash(atomic_load(&judge->seed), path, len);
        atomic_store(&judge->looked_in[hash % LOOKED_IN_SLOTS], hash);
    }
    return worst;
}

void nested_forget(struct judge *judge, const char *directory)
{
    struct strv *known = &judge->git.repositories;
    atomic_fetch_add(&judge->seed, 0x9e3779b97f4a7c15U);
    (void)pthread_mutex_lock(&judge->mutex);
    for (size_t i = known->count; i-- > 0;) {
        if (path_within(known->items[i], directory))
            strv_remove(known, i);
    }
    (void)pthread_mutex_unlock(&judge->mutex);
}
