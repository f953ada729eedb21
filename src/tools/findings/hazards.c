#include "tools/findings/hazards.h"

#include "host/settings/settings.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

/* Beneath /run, or a user's runtime directory. */
static const char *const engine_sockets[] = {
    "docker.sock",    "podman/podman.sock",      "containerd/containerd.sock", "docker-host.sock",
    "crio/crio.sock", "buildkit/buildkitd.sock", "libvirt/libvirt-sock",       "cri-dockerd.sock",
};

bool hazards_is_secret(const struct policy *hazards, const char *name, const char *value)
{
    for_each_rule (rule, hazards, KEY_DENY_ENV) {
        if (streq(rule->origin.key, ORIGIN_SECRET_NAME) && rule_removes(rule, name, value))
            return true;
    }
    return false;
}

void hazards_engine_sockets(const char *home, struct strv *paths)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    autofree char *own =
        runtime && *runtime == '/' ? xstrdup(runtime) : xasprintf("/run/user/%u", getuid());
    const char *const roots[] = {"/run", "/var/run", own};
    for_each_in (root, roots) {
        for_each_in (name, engine_sockets)
            strv_add_owned(paths, path_join(*root, *name));
    }
    strv_add_owned(paths, path_join(home, ".docker/desktop/docker.sock"));
    strv_add_owned(paths, path_join(home, ".docker/run/docker.sock"));
    strv_add(paths, "/var/snap/lxd/common/lxd/unix.socket");
    strv_add(paths, "/var/lib/incus/unix.socket");
}

bool hazards_is_engine_socket(const char *path)
{
    const char *slash = strrchr(path, '/');
    for_each_in (socket, engine_sockets) {
        const char *known = strrchr(*socket, '/');
        if (streq(slash ? slash + 1 : path, known ? known + 1 : *socket))
            return true;
    }
    return false;
}

void hazards_program_directories(const char *home, struct strv *paths)
{
    const char *value = getenv("PATH");
    autostrv struct strv listed = {0};
    strv_split(&listed, value ? value : "", ":");
    strv_split(&listed, "/usr/local/bin:/usr/bin", ":");
    strv_add_owned(&listed, path_join(home, ".local/bin"));
    strv_add_owned(&listed, path_join(home, ".cargo/bin"));
    strv_add_owned(&listed, path_join(home, "bin"));
    for_each_string (directory, &listed) {
        if (**directory != '/')
            continue;
        path_clean(*directory);
        if (!strv_contains(paths, *directory))
            strv_add(paths, *directory);
    }
}
