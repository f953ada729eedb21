#include "host/plan/complete.h"

#include "host/plan/git_view.h"
#include "host/plan/plan.h"
#include "host/plan/system_files.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "lib/policy/write.h"

#include <glob.h>

static int list_devices(const struct policy *policy, struct strv *paths, struct error *err)
{
    for (const char *const *device = harmless_devices; *device; device++)
        strv_add(paths, *device);
    for_each_rule (rule, policy, KEY_ALLOW_DEVICE) {
        if (!starts_with(rule->text, "/dev/") || path_within(rule->text, "/dev/pts")) {
            autofree char *named = rule_describe(rule);
            error_set(err, 0, "%s: a device must be beneath /dev, and not a terminal in /dev/pts",
                      named);
            return fail_with_fix(err, "name each device, as in --allow-device '/dev/nvidia*'");
        }
        glob_t matches = {0};
        if (rule->glob && glob(rule->text, GLOB_NOSORT, NULL, &matches) == 0) {
            for (size_t i = 0; i < matches.gl_pathc; i++) {
                if (!path_within(matches.gl_pathv[i], "/dev/pts") &&
                    !streq(matches.gl_pathv[i], "/dev/shm"))
                    strv_add(paths, matches.gl_pathv[i]);
            }
        } else if (!rule->glob) {
            strv_add(paths, rule->text);
        }
        globfree(&matches);
    }
    strv_sort_unique(paths);
    return 0;
}

static int check_start(const struct policy *policy, struct error *err)
{
    if (verdict_read(policy, policy->start).outcome != OUTCOME_DENY)
        return 0;
    error_set(err, 0, "the current directory %s is hidden by a read rule", policy->start);
    return fail_with_fix(err, "start elsewhere, or add --allow-read .");
}

/* An ephemeral run keeps what it adds to a cache beside its home's layer, if that is on disk. */
static void plan_caches(const struct policy *policy, struct plan *plan)
{
    const struct plan_stage *home = &plan->home_stage;
    bool ephemeral = policy_is_on(policy, KEY_EPHEMERAL);
    if (!policy->layout.store || (ephemeral && (!home->store || home->in_memory)))
        return;
    plan->cache_store = xstrdup(policy->layout.store);
    plan->cache_scratch = ephemeral ? path_join(home->store, "caches") : NULL;
    plan->home = xstrdup(policy->home);
}

int plan_complete(const struct policy *policy, bool native, const struct stage *stage,
                  const struct stage *home_stage, struct plan *plan, struct error *err)
{
    if (plan_make(policy, plan, err) < 0 || list_devices(policy, &plan->devices, err) < 0)
        return -1;
    const struct rule *size = policy_get(policy, KEY_TMP_SIZE);
    plan->private_size = size ? size->number : 0;
    stage_plan(stage, &plan->workspace_stage);
    stage_plan(home_stage, &plan->home_stage);
    plan_caches(policy, plan);
    system_files_list(policy, &plan->files);
    if (!native)
        return 0;
    plan->workspace = policy->workspace ? xstrdup(policy->workspace) : NULL;
    plan->guarded = policy_is_guarded(policy);
    git_view_close_tracked(policy, plan);
    git_view_exclude_hidden(policy, plan);
    return check_start(policy, err);
}
