/* What holds with no settings. It is added once every layer is known, since some of it depends on
 * them, but as rules of the lowest layer. */
#include "host/home/closed_view.h"
#include "host/settings/dirs.h"
#include "host/settings/loader.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"

static bool yields_to_read_only(struct policy *policy, const struct rule *grant, const void *with)
{
    const struct rule *read_only = with;
    bool unwanted =
        grant->origin.layer < read_only->origin.layer && streq(grant->real, policy->workspace);
    if (unwanted) {
        autofree char *shown = rule_describe(grant);
        add_note(&policy->notes, "%s: dropped by %s", shown, read_only->origin.key);
    }
    return unwanted;
}

static void grant_workspace(struct loader *loader)
{
    struct policy *policy = loader->policy;
    if (!policy->workspace) {
        add_note(&policy->notes,
                 "%s is no workspace unless --workspace names it, so it is not writable",
                 policy->start);
        return;
    }
    if (policy_is_on(policy, KEY_READ_ONLY))
        policy_remove_if(policy, KEY_ALLOW_WRITE, yields_to_read_only,
                         policy_get(policy, KEY_READ_ONLY));
    else if (!loader->grant_replaced && loader->request->base == BASE_BAWN)
        add_default_path(loader, KEY_ALLOW_WRITE, ORIGIN_WORKSPACE, policy->workspace);

    const char *git = loader->git_common;
    if (!git || !policy_covers(policy, KEY_ALLOW_WRITE, policy->workspace) ||
        policy_covers(policy, KEY_ALLOW_WRITE, git))
        return;
    if (policy->shared_git)
        add_default_path(loader, KEY_ALLOW_WRITE, ORIGIN_GIT_DIRECTORY, git);
    else
        add_note(&policy->notes,
                 "the git directory %s does not link back to the workspace, so it "
                 "is not writable",
                 git);
}

/* Takes `path`. */
static void protect(struct loader *loader, const char *name, char *path)
{
    path_clean(path);
    add_default_path(loader, KEY_PROTECT, name, path);
    free(path);
}

/* Whether a path leads into the workspace by a link from outside, and not through its root. */
static bool links_into_workspace(struct loader *loader, const char *path, const char *real)
{
    const char *workspace = loader->policy->workspace;
    if (!path_within(real, workspace) || path_within(path, workspace))
        return false;
    autofree char *above = xstrdup(path);
    for (; *above; *strrchr(above, '/') = '\0') {
        autofree char *reached = resolve_path(&loader->resolver, above, NULL);
        if (streq(reached, workspace))
            return false;
    }
    return true;
}

static void protect_search_path(struct loader *loader)
{
    const struct policy *policy = loader->policy;
    const char *value = getenv("PATH");
    autostrv struct strv directories = {0};
    strv_split(&directories, value ? value : "", ":");
    strv_sort_unique(&directories);
    for_each_string (directory, &directories) {
        if (**directory != '/')
            continue;
        path_clean(*directory);
        autofree char *real = resolve_path(&loader->resolver, *directory, NULL);
        /* Nothing runs from a subdirectory, and a rule would cover the whole workspace. */
        if (!policy->workspace || links_into_workspace(loader, *directory, real) ||
            (!path_within(real, policy->workspace) && !path_within(policy->workspace, real))) {
            add_default_path(loader, KEY_PROTECT, ORIGIN_SEARCH_PATH, *directory);
        } else {
            /* Agents start these by name, so one made here would run in the sandbox's place. */
            protect(loader, "bawn's name on PATH", path_join(*directory, "bawn"));
            protect(loader, "bawn's name on PATH", path_join(*directory, "bawn-shell"));
        }
    }
}

static void hide_own_state(struct loader *loader, const char *name, const char *relative)
{
    /* Other runs may have no XDG_STATE_HOME. */
    autofree char *own = settings_state_path(relative);
    autofree char *usual = xasprintf("%s/.local/state/bawn/%s", loader->policy->home, relative);
    hide_for_good(loader, name, own);
    if (getenv("XDG_STATE_HOME") && !streq(own, usual))
        hide_for_good(loader, name, usual);
}

static void protect_own_files(struct loader *loader)
{
    autofree char *executable = self_launcher();
    autofree char *prefix = self_path("");
    resolver_learn(&loader->resolver, executable);
    add_default_path(loader, KEY_PROTECT, "bawn's executable", executable);
    protect(loader, "bawn's programs", path_join(prefix, "libexec/bawn"));
    protect(loader, "bawn's profiles", path_join(prefix, "share/bawn"));
    protect(loader, "bawn's settings", settings_config_path(""));
    protect(loader, "bawn's settings", path_join(loader->etc, "bawn"));
    protect(loader, "bawn's state", settings_state_path(""));
    protect(loader, "bawn's cache", settings_cache_path("tools"));
    hide_own_state(loader, "staged workspaces", "stages");
    hide_own_state(loader, "bawn's certificate authority", "authority");
    hide_own_state(loader, "workspaces' homes", HOMES_NAME);
    hide_own_state(loader, "the records of runs", RUNS_NAME);
    autofree char *undo = policy_keeps_versions(loader->policy) ? settings_undo_path() : NULL;
    if (undo && !ends_with(undo, RUNS_NAME "/undo")) {
        add_default_path(loader, KEY_PROTECT, "the records of runs", undo);
        hide_for_good(loader, "the records of runs", undo);
    }
    const struct rule *events = policy_get(loader->policy, KEY_EVENTS);
    if (events && !path_within(events->real, "/dev") && !path_within(events->real, "/proc"))
        add_default_path(loader, KEY_PROTECT, "events file", events->text);
}

/* The sandbox's /tmp starts empty, so even a directory beneath the host's is of no use. */
static void repair_temporary(struct loader *loader)
{
    static const char *const names[] = {"TMPDIR", "TMP", "TEMP"};
    for_each_in (name, names) {
        autofree char *path = path_from(*name);
        autofree char *real = path ? resolve_path(&loader->resolver, path, NULL) : NULL;
        autofree char *assignment = xasprintf("%s=/tmp", *name);
        if (real && !streq_any(real, "/tmp", "/dev/shm") &&
            !policy_covers(loader->policy, KEY_ALLOW_WRITE, real))
            add_default(loader->policy, KEY_SET_ENV, "private temporary directory", assignment);
    }
}

/* Its other mandatory denies are among bawn's protected names. */
static void add_srt_defaults(struct loader *loader)
{
    static const char name[] = "sandbox-runtime";
    static const char *const denied[] = {".gitconfig", ".gitmodules", ".ripgreprc"};
    static const char *const logs[] = {".npm/_logs", ".claude/debug"};
    struct policy *policy = loader->policy;
    for_each_in (file, denied)
        protect(loader, name, path_join(policy->start, *file));
    for_each_in (log, logs) {
        autofree char *path = path_join(policy->home, *log);
        if (access(path, F_OK) == 0)
            add_default_path(loader, KEY_ALLOW_WRITE, name, path);
    }
    add_default(policy, KEY_SET_ENV, name, "SANDBOX_RUNTIME=1");
    add_default(policy, KEY_DENY_ENV, "proxy variable", "*_PROXY");
    if (policy_get(policy, KEY_TLS_TERMINATE))
        add_default(policy, KEY_INSPECT, name, "true")->number = 1;
}

void defaults_add(struct loader *loader)
{
    grant_workspace(loader);
    if (loader->request->base == BASE_SRT) {
        add_srt_defaults(loader);
    } else {
        stores_hide(loader);
        secret_files_hide(loader);
        variables_scrub(loader);
        closed_view_begin(loader);
    }
    repair_temporary(loader);
    protect_search_path(loader);
    protect_own_files(loader);
}
