#include "tools/doctor/surroundings.h"

#include "host/settings/dirs.h"
#include "host/settings/settings.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

/* The first line of a small file, or "". The caller frees it. */
static char *first_line(const char *path)
{
    autobuf struct buf content = {0};
    struct error err;
    if (read_file(AT_FDCWD, path, 256, &content, &err) < 0)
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

void describe_machine(bool has_namespaces, struct findings *found)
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

void describe_settings(const struct policy *policy, struct findings *found)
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
