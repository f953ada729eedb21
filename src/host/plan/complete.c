#include "host/plan/complete.h"

#include "host/boundary/allowed_namespaces.h"
#include "host/plan/git_view.h"
#include "host/plan/plan.h"
#include "host/plan/system_files.h"
#include "host/plan/unmounted.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/mounts.h"
#include "lib/mount/namespaces.h"
#include "lib/mount/overlay.h"
#include "lib/policy/verdict.h"
#include "lib/policy/write.h"

#include <glob.h>
#include <sys/wait.h>

static int list_devices(const struct policy *policy, struct strv *paths, struct error *err)
{
    strv_extend(paths, (char *const *)harmless_devices);
    for_each_rule (rule, policy, KEY_ALLOW_DEVICE) {
        if (!starts_with(rule->text, "/dev/") || path_within(rule->text, "/dev/pts")) {
            autofree char *named = rule_describe(rule);
            error_set(err, 0, "%s: a device must be beneath /dev, and not a terminal in /dev/pts",
                      named);
            return fail_with_fix(err, "name each device, as in --allow-device '/dev/nvidia*'");
        }
        glob_t matches = {0};
        if (rule->glob)
            (void)glob(rule->text, GLOB_NOSORT, NULL, &matches);
        else
            strv_add(paths, rule->text);
        for (size_t i = 0; i < matches.gl_pathc; i++) {
            const char *path = matches.gl_pathv[i];
            if (!path_within(path, "/dev/pts") && !streq(path, "/dev/shm"))
                strv_add(paths, path);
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

static int plan_steps(const struct policy *policy, bool native, struct plan *plan,
                      struct error *err)
{
    if (plan_make(policy, plan, err) < 0)
        return -1;
    if (native)
        git_view_plan(policy, plan);
    return 0;
}

/* Init sees a stage's files. In its user namespace it also passes the user's closed directories,
 * and no longer root's. The command can open those again, so a search must see what init will. */
static bool needs_inits_view(const struct policy *policy, const struct plan_stage *stage)
{
    bool searches = false;
    for_each_rule (rule, policy, KEY_DENY_READ)
        searches |= rule->glob;
    return searches || geteuid() == 0 || !policy_is_guarded(policy) ||
           (stage->store && !policy_is_on(policy, KEY_EPHEMERAL));
}

static int plan_steps_as_init(const struct policy *policy, bool native,
                              const struct plan_stage *stage, struct plan *plan, struct error *err)
{
    int ends[2];
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot connect bawn's processes");
    autoclose int answers = ends[0];
    pid_t child = namespaces_fork(true, err);
    if (child == 0) {
        struct buf bytes = {0};
        bool failed = namespaces_map(uid, gid, err) < 0 ||
                      (mounts_detach(err) < 0 && namespaces_explain(err) < 0) ||
                      overlay_mount_stage(stage, err) < 0 ||
                      plan_steps(policy, native, plan, err) < 0;
        plan_codec(&(struct codec){.out = &bytes}, plan);
        _exit(failed ? msg_send(ends[1], MSG_FAIL, err, sizeof *err)
                     : msg_send(ends[1], MSG_PLAN, bytes.data, bytes.len));
    }
    close_fd(&ends[1]);
    if (child < 0)
        return -1;
    automsg struct msg msg = {0};
    bool planned = msg_receive(answers, &msg) > 0 && msg.type == MSG_PLAN;
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (!planned) {
        msg_read_error(&msg, err);
        return -1;
    }
    plan_codec(&(struct codec){.in = cursor_over(msg.body.data, msg.body.len)}, plan);
    return 0;
}

int plan_complete(const struct policy *policy, enum boundary_bit boundary,
                  const struct stage *stage, const struct stage *home_stage, struct plan *plan,
                  struct error *err)
{
    bool native = boundary == BOUNDARY_NATIVE || boundary == BOUNDARY_LANDLOCK;
    bool by_engine = boundary == BOUNDARY_CONTAINER || policy_get(policy, KEY_IMAGE);
    struct plan_stage layers = {0};
    stage_plan(stage, &layers);
    int planned = !by_engine && boundary != BOUNDARY_LANDLOCK && needs_inits_view(policy, &layers)
                      ? plan_steps_as_init(policy, native, &layers, plan, err)
                      : plan_steps(policy, native, plan, err);
    plan->workspace_stage = layers;
    if (planned < 0 || list_devices(policy, &plan->devices, err) < 0)
        return -1;
    const struct rule *size = policy_get(policy, KEY_TMP_SIZE);
    plan->private_size = size ? size->number : 0;
    stage_plan(home_stage, &plan->home_stage);
    plan_caches(policy, plan);
    system_files_list(policy, &plan->files);
    if (native && policy->workspace)
        strv_add(&plan->delegated, policy->workspace);
    if (native && policy->shared_git)
        strv_add(&plan->delegated, policy->shared_git);
    plan->guarded = native && policy_is_guarded(policy);
    if (boundary == BOUNDARY_LANDLOCK && unmounted_plan(policy, plan, err) < 0)
        return -1;
    if (boundary == BOUNDARY_NATIVE &&
        allowed_namespaces(&(struct error){0}) == NAMESPACES_BUT_PIDS)
        plan->shares_processes = true;
    return native ? check_start(policy, err) : 0;
}
