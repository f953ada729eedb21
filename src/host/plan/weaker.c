#include "host/plan/weaker.h"

#include "host/git/paths.h"
#include "host/git/untracked.h"
#include "lib/checks/state.h"

const char *weaker_limits(void)
{
    return "without the guard, only the protected and denied paths that exist at the start are "
           "held: missing ones can be created, nested and new repositories can be given hooks, "
           "git config cannot be changed, and refused writes are not reported";
}

int weaker_read_only_paths(const struct policy *policy, struct strv *paths, struct error *err)
{
    struct checker *checker = checker_new(policy, -1, git_path_is_tracked);
    int result = existing_collect(checker, true, paths, err);
    /* A home that cannot be written stops no run. */
    (void)!untracked_record(&checker->git.untracked, &(struct error){0});
    checker_free(checker);
    return result;
}
