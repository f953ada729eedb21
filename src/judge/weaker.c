#include "judge/weaker.h"

#include "judge/state.h"
#include "settings/untracked.h"

const char *weaker_limits(void)
{
    return "without the guard, only the protected and denied paths that exist at the start are "
           "held: missing ones can be created, nested and new repositories can be given hooks, "
           "git config cannot be changed, and refused writes are not reported";
}

int weaker_read_only_paths(const struct policy *policy, struct strv *paths, struct error *err)
{
    struct judge *judge = judge_new(policy, -1);
    int result = existing_collect(judge, true, paths, err);
    /* A home that cannot be written stops no run. */
    (void)!untracked_record(&judge->git.untracked, &(struct error){0});
    judge_free(judge);
    return result;
}
