#include "host/plan/unmounted.h"

#include "host/plan/plan.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <sys/random.h>
#include <sys/statvfs.h>

enum {
    LEAST_FREE_BYTES = 16 << 20,
};

/* A pod's root is often read-only. */
static const char *scratch_parent(void)
{
    const char *const choices[] = {"/tmp", getenv("TMPDIR"), "/dev/shm"};
    for (size_t i = 0; i < ARRAY_LEN(choices); i++) {
        if (choices[i] && choices[i][0] == '/' && access(choices[i], W_OK | X_OK) == 0)
            return choices[i];
    }
    return NULL;
}

/* On a disk, making and removing these few directories takes a quarter of a start. */
static char *stand_ins_path(const char *scratch)
{
    autofree char *memory = real_path("/dev/shm");
    struct statvfs space;
    bool has_room = access(memory, W_OK | X_OK) == 0 && statvfs(memory, &space) == 0 &&
                    space.f_bavail * space.f_frsize >= LEAST_FREE_BYTES;
    return has_room ? xasprintf("%s/%s-view", memory, path_name(scratch))
                    : xasprintf("%s-view", scratch);
}

/* A value that the user's rules set stays. */
static void name_real_place(const struct policy *policy, struct plan *plan, const char *name,
                            const char *path)
{
    if (plan_assigned_value(policy, name))
        return;
    const struct step *step = path ? plan_step_over(plan, path) : NULL;
    if (step && step->kind == STEP_PRIVATE)
        strv_printf(&plan->variables, "%s=%s%s", name, plan->scratch, step->path);
    else if (step && step->kind == STEP_OWN && streq(step->path, path))
        strv_printf(&plan->variables, "%s=%s", name, step->source);
}

/* Tools that record or trust a path in the home would meet it under two spellings. */
static void name_usual_places(const struct policy *policy, struct plan *plan)
{
    static const struct {
        const char *name, *unless, *place;
    } places[] = {
        {"PNPM_HOME", "XDG_DATA_HOME", ".local/share/pnpm"},
        {"MISE_CONFIG_DIR", "XDG_CONFIG_HOME", ".config/mise"},
    };
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (!getenv(places[i].name) && !getenv(places[i].unless) &&
            !plan_assigned_value(policy, places[i].name))
            strv_printf(&plan->variables, "%s=%s/%s", places[i].name, policy->home,
                        places[i].place);
    }
}

int unmounted_plan(const struct policy *policy, struct plan *plan, struct error *err)
{
    unsigned unique = 0;
    const char *parent = scratch_parent();
    if (!parent || getrandom(&unique, sizeof unique, 0) < 0) {
        error_set(err, 0, "the landlock boundary needs a temporary directory");
        return fail_with_fix(err, "set TMPDIR to a directory that you can write");
    }
    autofree char *real = real_path(parent);
    plan->scratch = xasprintf("%s/bawn-%08x", real, unique);
    plan->stand_ins = stand_ins_path(plan->scratch);
    plan->shares_processes = true;
    const char *temporary = getenv("TMPDIR");
    const struct step *given = temporary ? plan_step_over(plan, temporary) : NULL;
    name_real_place(policy, plan, "HOME", policy->home);
    if (plan->variables.count > 0)
        name_usual_places(policy, plan);
    name_real_place(policy, plan, "TMPDIR", given && given->kind == STEP_WRITABLE ? NULL : "/tmp");
    name_real_place(policy, plan, "XDG_RUNTIME_DIR", getenv("XDG_RUNTIME_DIR"));
    return 0;
}
