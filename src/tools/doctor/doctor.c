#include "tools/doctor/doctor.h"

#include "host/boundary/allowed_namespaces.h"
#include "host/boundary/boundary.h"
#include "host/settings/dirs.h"
#include "lib/base/choice.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/confine/landlock.h"
#include "lib/policy/phrase.h"
#include "tools/doctor/features.h"

#include <fcntl.h>

/* A way of working, and the boundary that suits it. */
struct purpose {
    const char *name;
    const char *boundaries; /* best first, separated by spaces */
    const char *flags;
    bool unattended; /* needs a stage and limits */
    const char *risk;
};

static const struct purpose purposes[] = {
    {"everyday", "native landlock", "", false,
     "the command can wreck the workspace, and send what it reads to any allowed host"},
    {"unattended", "native container", " --profile unattended", true,
     "what it reads can reach an allowed host, and what you apply from the stage runs outside "
     "later: read `bawn stage diff` first"},
    {"untrusted", "vm gvisor", " --ephemeral", false,
     "it can read the workspace, so allow no host and pass no secret"},
    {"team", "native container landlock", "", false,
     "only rules in /etc/bawn/managed.json bind everyone, and a user can start an agent without "
     "bawn: where that matters, use `bawn export`"},
};

struct feature {
    const char *id;
    bool needed;
    const char *good;
    const char *loss; /* what goes without it */
};

/* Adds the finding for a trial that returned `result`. Returns whether the feature works. */
static bool record_trial(int result, struct error *err, struct feature feature,
                         struct findings *found)
{
    phrase_expand_error(err);
    if (result == 0)
        findings_add(found, feature.id, STATUS_OK, NULL, "%s", feature.good);
    else if (feature.needed)
        findings_add(found, feature.id, STATUS_PROBLEM, err->fix, "%s", err->text);
    else
        findings_add(found, feature.id, STATUS_WARNING, err->fix, "%s (%s)", err->text,
                     feature.loss);
    *err = (struct error){0};
    return result == 0;
}

struct abilities {
    bool namespaces;
    bool guard;
};

static struct abilities examine_kernel(const struct policy *policy, bool native, bool unattended,
                                       struct findings *found)
{
    static const char for_guard[] = "the native boundary's guard needs this";
    bool weaker = !policy_is_guarded(policy);
    bool staged = policy_is_on(policy, KEY_STAGE) || policy_is_on(policy, KEY_EPHEMERAL);
    autofree char *abi = xasprintf("Landlock works, with ABI %d", landlock_abi());
    const struct feature namespaces = {"namespaces", native, "user namespaces work",
                                       "the native boundary needs this"};
    const struct feature landlock = {"landlock", native && !weaker, abi, for_guard};
    const struct feature seccomp = {"seccomp", native && !weaker, "seccomp user notification works",
                                    for_guard};
    const struct feature overlay = {"overlay", staged || unattended, "overlay mounts work",
                                    "--stage and --ephemeral need this"};
    const struct feature cgroups = {"cgroups", native && (policy_has_limits(policy) || unattended),
                                    "cgroup limits work", "--memory, --cpus and --pids need this"};
    struct error err = {0};
    int allowed = allowed_namespaces(&err) == NAMESPACES_NONE ? -1 : 0;
    bool has_namespaces = record_trial(allowed, &err, namespaces, found);
    bool has_landlock = record_trial(try_landlock(&err), &err, landlock, found);
    bool has_seccomp = record_trial(try_seccomp(&err), &err, seccomp, found);
    if (has_namespaces)
        (void)record_trial(try_overlay(&err), &err, overlay, found);
    else
        findings_add(found, overlay.id, STATUS_SKIPPED, NULL,
                     "overlay mounts need user namespaces");
    (void)record_trial(try_cgroups(policy, &err), &err, cgroups, found);
    return (struct abilities){has_namespaces, (has_landlock && has_seccomp) || weaker};
}

static void examine_boundaries(const struct policy *policy, const char *chosen,
                               struct abilities able, struct findings *found, struct strv *usable)
{
    const struct boundary *boundary = NULL;
    for (size_t i = 0; (boundary = boundary_at(i)); i++) {
        struct error err = {0};
        /* An engine makes the namespaces itself, and a staged boundary has no guard. */
        bool supported = (able.namespaces || streq_any(boundary->name, "container", "landlock")) &&
                         (able.guard || boundary->staged);
        if (boundary_available(boundary, policy, &err) == 0 && supported) {
            strv_add(usable, boundary->name);
            findings_add(found, "boundary", STATUS_OK, NULL, "%s can run", boundary->name);
        } else {
            findings_add(found, "boundary",
                         streq(boundary->name, chosen) ? STATUS_PROBLEM : STATUS_NOTE, err.fix,
                         "%s cannot run: %s", boundary->name,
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

/* The first line of a small file, or "". The caller frees it. */
static char *first_line(const char *path)
{
    autobuf struct buf content = {0};
    if (read_file(AT_FDCWD, path, 256, &content, &(struct error){0}) < 0)
        return xstrdup("");
    return xstrndup(buf_text(&content), strcspn(buf_text(&content), "\n"));
}

static void describe_container(struct findings *found)
{
    autofree char *by_systemd = first_line("/run/systemd/container");
    const char *kind = getenv("container");
    if (getenv("KUBERNETES_SERVICE_HOST"))
        kind = "Kubernetes";
    else if (access("/run/.containerenv", F_OK) == 0)
        kind = "Podman";
    else if (access("/.dockerenv", F_OK) == 0)
        kind = "Docker";
    else if (*by_systemd && !streq(by_systemd, "wsl"))
        kind = by_systemd;
    if (kind && *kind)
        findings_add(found, "container", STATUS_NOTE, NULL,
                     "this is a container (%s); `bawn verify --here` judges it", kind);
    if (getenv("BAWN_SANDBOX"))
        findings_add(found, "nested", STATUS_NOTE, NULL, "this is already inside bawn");
}

static void describe_machine(bool has_namespaces, struct findings *found)
{
    autofree char *release = first_line("/proc/sys/kernel/osrelease");
    autofree char *restricted =
        first_line("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    findings_add(found, "kernel", STATUS_NOTE, NULL, "Linux %s", release);
    if (strstr(release, "-Microsoft"))
        findings_add(found, "wsl", STATUS_NOTE, NULL, "this is WSL 1, which has no Linux kernel");
    else if (strstr(release, "-microsoft") || strstr(release, "WSL2"))
        findings_add(found, "wsl", STATUS_NOTE, NULL,
                     "this is WSL 2; credentials on Windows drives stay readable unless you add "
                     "--deny-read /mnt/c");
    describe_container(found);
    if (streq(restricted, "1"))
        findings_add(found, "apparmor", STATUS_NOTE, NULL, "AppArmor restricts user namespaces%s",
                     has_namespaces ? ", but lets bawn make them" : "");
}

static void mention(const struct policy *policy, const char *directory, const char *name,
                    const char *flag, struct findings *found)
{
    autofree char *path = directory ? path_join(directory, name) : NULL;
    if (path && access(path, F_OK) == 0 && !strv_contains(&policy->sources, path))
        findings_add(found, "settings.other", STATUS_NOTE, NULL, "%s is read only with %s", path,
                     flag);
}

/* The files that the policy came from, and those of other tools that it could come from. */
static void describe_settings(const struct policy *policy, struct findings *found)
{
    static const char by_claude[] = "--from claude";
    static const char by_codex[] = "--from codex";
    if (policy->sources.count == 0)
        findings_add(found, "settings", STATUS_OK, NULL,
                     "no file is loaded, so the defaults apply");
    for_each_string (source, &policy->sources)
        findings_add(found, "settings", STATUS_OK, NULL, "%s is loaded", *source);
    for_each_string (warning, &policy->warnings)
        findings_add(found, "settings", STATUS_WARNING, NULL, "%s", *warning);
    autofree char *claude = directory_from("CLAUDE_CONFIG_DIR", ".claude");
    autofree char *codex = directory_from("CODEX_HOME", ".codex");
    mention(policy, policy->home, SRT_SETTINGS_FILE, "--settings, or as srt", found);
    mention(policy, claude, "settings.json", by_claude, found);
    mention(policy, policy->workspace, ".claude/settings.json", by_claude, found);
    mention(policy, policy->workspace, ".claude/settings.local.json", by_claude, found);
    mention(policy, "/etc/claude-code", "managed-settings.json", by_claude, found);
    mention(policy, codex, "config.toml", by_codex, found);
    mention(policy, policy->workspace, ".codex/config.toml", by_codex, found);
    mention(policy, "/etc/codex", "config.toml", by_codex, found);
    mention(policy, "/etc/codex", "requirements.toml", by_codex, found);
}

static const struct purpose *find_purpose(const char *name, struct error *err)
{
    autobuf struct buf names = {0};
    for_each_in (purpose, purposes) {
        if (streq(name, purpose->name))
            return purpose;
        buf_printf(&names, "%s ", purpose->name);
    }
    if (check_choice(name, names.data, err) < 0)
        error_prefix(err, "--for");
    return NULL;
}

static json_t *recommend(const struct purpose *purpose, const struct strv *usable,
                         struct findings *found)
{
    autostrv struct strv wanted = {0};
    strv_split(&wanted, purpose->boundaries, " ");
    size_t best = 0;
    while (best < wanted.count && !strv_contains(usable, wanted.items[best]))
        best++;
    bool can_run = best < wanted.count;
    const char *name = wanted.items[can_run ? best : 0];
    if (!can_run)
        findings_add(found, "recommendation", STATUS_PROBLEM,
                     "apply the fix that is given above for that boundary",
                     "%s work needs the %s boundary, which cannot run here", purpose->name, name);
    const char *risk = "the kernel is shared, so a flaw in it leads out";
    if (streq(name, "vm"))
        risk = "a flaw in QEMU or its file server leads out";
    else if (streq(name, "gvisor"))
        risk = "a flaw in gVisor leads out";
    bool usual = streq_any(name, "native", "landlock");
    json_t *command = json_sprintf("bawn run%s%s%s -- COMMAND", usual ? "" : " --boundary ",
                                   usual ? "" : name, purpose->flags);
    return json_pack("{ss sb so so}", "boundary", name, "canRun", can_run, "command", command,
                     "residualRisk", json_sprintf("%s; %s", risk, purpose->risk));
}

json_t *doctor_examine(const struct settings_request *request, const char *use,
                       struct findings *found, struct error *err)
{
    const struct purpose *purpose = use ? find_purpose(use, err) : NULL;
    if (use && !purpose)
        return NULL;
    autopolicy struct policy policy = {0};
    if (settings_load(request, &policy, err) < 0)
        findings_add(found, "settings", STATUS_PROBLEM, err->fix, "%s", err->text);
    else
        describe_settings(&policy, found);
    const struct rule *asked = policy_get(&policy, KEY_BOUNDARY);
    const struct boundary *taken = boundary_choose(&policy, err);
    const char *chosen = asked ? asked->text : taken ? taken->name : "native";
    struct abilities able =
        examine_kernel(&policy, streq(chosen, "native"), purpose && purpose->unattended, found);
    autostrv struct strv usable = {0};
    examine_boundaries(&policy, chosen, able, found, &usable);
    describe_machine(able.namespaces, found);
    json_t *names = json_array();
    for_each_string (name, &usable)
        json_array_append_new(names, json_string(*name));
    return json_pack("{so so*}", "boundaries", names, "recommendation",
                     purpose ? recommend(purpose, &usable, found) : NULL);
}
