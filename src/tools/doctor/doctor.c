#include "tools/doctor/doctor.h"

#include "host/boundary/allowed_namespaces.h"
#include "host/boundary/boundary.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/confine/landlock.h"
#include "lib/policy/phrase.h"
#include "tools/doctor/features.h"
#include "tools/doctor/surroundings.h"

struct feature {
    const char *id;
    int (*attempt)(const struct policy *policy, struct error *err);
    bool needed;
    const char *good;
    const char *loss; /* what goes without it */
};

static bool examine(const struct feature *feature, const struct policy *policy,
                    struct findings *found)
{
    struct error err = {0};
    bool works = feature->attempt(policy, &err) == 0;
    phrase_expand_error(&err);
    if (works)
        findings_add(found, feature->id, STATUS_OK, NULL, "%s", feature->good);
    else if (feature->needed)
        findings_add(found, feature->id, STATUS_PROBLEM, err.fix, "%s", err.text);
    else
        findings_add(found, feature->id, STATUS_WARNING, err.fix, "%s (%s)", err.text,
                     feature->loss);
    return works;
}

struct abilities {
    bool namespaces;
    bool guard;
};

static struct abilities examine_kernel(const struct policy *policy, bool native, bool unattended,
                                       struct findings *found)
{
    static const char for_guard[] = "the native boundary's guard needs this";
    bool weaker = policy_lists(policy, KEY_ALLOW_WEAKER, "guard");
    bool staged = policy_is_on(policy, KEY_STAGE) || policy_is_on(policy, KEY_EPHEMERAL);
    autofree char *abi = xasprintf("Landlock works, with ABI %d", landlock_abi());
    const struct feature namespaces = {"namespaces", try_namespaces, native, "user namespaces work",
                                       "the native boundary needs this"};
    const struct feature landlock = {"landlock", try_landlock, native && !weaker, abi, for_guard};
    const struct feature seccomp = {"seccomp", try_seccomp, native && !weaker,
                                    "seccomp user notification works", for_guard};
    const struct feature overlay = {"overlay", try_overlay, staged || unattended,
                                    "overlay mounts work", "--stage and --ephemeral need this"};
    const struct feature cgroups = {"cgroups", try_cgroups,
                                    native && (policy_has_limits(policy) || unattended),
                                    "cgroup limits work", "--memory, --cpus and --pids need this"};
    struct abilities able = {examine(&namespaces, policy, found), false};
    bool guarded = examine(&landlock, policy, found);
    guarded = examine(&seccomp, policy, found) && guarded;
    able.guard = guarded || weaker;
    if (able.namespaces)
        (void)examine(&overlay, policy, found);
    else
        findings_add(found, overlay.id, STATUS_SKIPPED, NULL,
                     "overlay mounts need user namespaces");
    (void)examine(&cgroups, policy, found);
    return able;
}

static void examine_boundaries(const struct policy *policy, const char *chosen,
                               struct abilities able, struct findings *found, struct strv *usable)
{
    const struct boundary *wall = NULL;
    for (size_t i = 0; (wall = boundary_at(i)); i++) {
        struct error err = {0};
        /* An engine makes the namespaces itself, and a staged boundary has no guard. */
        bool supported =
            (able.namespaces || streq(wall->name, "container") || streq(wall->name, "landlock")) &&
            (able.guard || wall->staged);
        if (boundary_available(wall, policy, &err) == 0 && supported) {
            strv_add(usable, wall->name);
            findings_add(found, "boundary", STATUS_OK, NULL, "%s can run", wall->name);
        } else {
            findings_add(found, "boundary",
                         streq(wall->name, chosen) ? STATUS_PROBLEM : STATUS_NOTE, err.fix,
                         "%s cannot run: %s", wall->name,
                         err.text[0] ? err.text : "it needs what is missing above");
        }
    }
    struct error err;
    if (!boundary_choose(policy, &err))
        findings_add(found, "boundary", STATUS_PROBLEM, err.fix, "%s", err.text);
    else if (strv_contains(usable, chosen))
        findings_add(found, "boundary", STATUS_OK, NULL, "runs here use %s%s", chosen,
                     streq(chosen, "native") && allowed_namespaces(&err) == NAMESPACES_BUT_PIDS
                         ? ", without a PID namespace because a new /proc is refused"
                         : "");
}

void doctor_examine(const struct settings_request *request, const struct purpose *purpose,
                    struct findings *found, struct strv *usable)
{
    autopolicy struct policy policy = {0};
    struct error err;
    if (settings_load(request, &policy, &err) < 0)
        findings_add(found, "settings", STATUS_PROBLEM, err.fix, "%s", err.text);
    else
        describe_settings(&policy, found);
    const struct rule *asked = policy_get(&policy, KEY_BOUNDARY);
    const struct boundary *taken = boundary_choose(&policy, &err);
    const char *chosen = asked ? asked->text : taken ? taken->name : "native";
    struct abilities able =
        examine_kernel(&policy, streq(chosen, "native"), purpose && purpose->unattended, found);
    examine_boundaries(&policy, chosen, able, found, usable);
    describe_machine(able.namespaces, found);
}
