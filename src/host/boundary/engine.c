#include "host/boundary/engine.h"

#include "host/boundary/gvisor.h"
#include "host/boundary/nonroot.h"
#include "host/boundary/supervisor.h"
#include "host/settings/dirs.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/policy/program.h"
#include "lib/protocol/msg.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>

#define INIT_INSIDE "/dev/.bawn-guest"
#define LOCAL "unix://"

enum {
    MOST_NPROC = 1 << 22,
};

static char *docker_host_of_context(const char *settings, const char *wanted)
{
    autofree char *pattern = path_join(settings, "contexts/meta/*/meta.json");
    glob_t found = {0};
    (void)glob(pattern, GLOB_NOSORT, NULL, &found);
    char *result = NULL;
    for (size_t i = 0; i < found.gl_pathc && !result; i++) {
        autojson json_t *context = json_load_file(found.gl_pathv[i], 0, NULL);
        const char *name = NULL;
        const char *host = NULL;
        if (json_unpack(context, "{ss s{s{ss}}}", "Name", &name, "Endpoints", "docker", "Host",
                        &host) == 0 &&
            streq(name, wanted))
            result = xstrdup(host);
    }
    globfree(&found);
    return result;
}

/* Which daemon docker's client would talk to. Asking the client would slow every start. */
static char *docker_host(void)
{
    const char *host = getenv("DOCKER_HOST");
    if (host && *host)
        return xstrdup(host);
    autofree char *settings = directory_from("DOCKER_CONFIG", ".docker");
    autofree char *path = path_join(settings, "config.json");
    autojson json_t *config = json_load_file(path, 0, NULL);
    const char *context = getenv("DOCKER_CONTEXT");
    if (!context || !*context)
        context = json_text(config, "currentContext");
    return context ? docker_host_of_context(settings, context) : NULL;
}

/* A rootless daemon is reached through a socket of the user's own. */
static bool docker_is_rootless(void)
{
    autofree char *host = docker_host();
    struct stat status;
    return host && starts_with(host, LOCAL) && stat(host + strlen(LOCAL), &status) == 0 &&
           status.st_uid == geteuid();
}

static int check_gvisor(const struct policy *policy, struct engine *engine, struct error *err)
{
    if (!engine->is_docker)
        return (engine->runsc = runsc_find(policy, err)) ? 0 : -1;
    if (engine->maps_user_to_root)
        return 0;
    error_set(err, 0, "with --image, gVisor cannot run under a docker daemon of another user");
    return fail_with_fix(err, "install podman, or leave --image out");
}

int engine_find(const struct policy *policy, bool in_gvisor, struct engine *engine,
                struct error *err)
{
    const char *named = getenv("BAWN_ENGINE");
    named = named && *named ? named : NULL;
    *engine = (struct engine){.in_gvisor = in_gvisor};
    if (named && !streq_any(named, "podman", "docker")) {
        error_set(err, 0, "BAWN_ENGINE names no engine that bawn knows");
        return fail_with_fix(err, "set it to podman or docker");
    }
    engine->program = program_find(policy, named ? named : "podman");
    if (!engine->program && !named)
        engine->program = program_find(policy, "docker");
    if (!engine->program) {
        error_set(err, 0, "%s is not on PATH", named ? named : "a container engine");
        return fail_with_fix(err, "sudo apt install %s",
                             named && streq(named, "docker") ? "docker.io" : "podman uidmap");
    }
    engine->is_docker = streq(path_name(engine->program), "docker");
    engine->maps_user_to_root =
        geteuid() == 0 || (engine->is_docker ? docker_is_rootless() : in_gvisor);
    engine->needs_id_map = policy && !in_gvisor && nonroot_is_wanted(policy);
    return in_gvisor ? check_gvisor(policy, engine, err) : 0;
}

void engine_free(struct engine *engine)
{
    free(engine->program);
    free(engine->runsc);
}

/* Both engines read --mount as a line of CSV. */
static void add_field(struct buf *line, const char *name, const char *value)
{
    buf_printf(line, ",\"%s=", name);
    for (; *value; value++)
        buf_add(line, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
    buf_add_char(line, '"');
}

char *engine_named_volume(const struct engine *engine, const struct shares *shares, size_t index)
{
    if (!engine->runsc || shares->list[index].kind != SHARE_STAGED)
        return NULL;
    return xasprintf("%s-%zu", path_name(shares->scratch), index);
}

static void add_bind(const char *source, const char *path, bool writable, struct strv *argv)
{
    struct buf line = {0};
    buf_add_text(&line, "--mount=type=bind");
    add_field(&line, "dst", path);
    add_field(&line, "src", source);
    buf_add_text(&line, writable ? "" : ",ro");
    strv_add_owned(argv, buf_take(&line));
}

static void add_volume(const struct engine *engine, const struct shares *shares, size_t index,
                       struct strv *argv)
{
    autofree char *name = engine_named_volume(engine, shares, index);
    struct buf line = {0};
    buf_printf(&line, "--mount=type=volume%s%s", name ? ",src=" : "", name ? name : "");
    add_field(&line, "dst", shares->list[index].path);
    if (!name) {
        add_field(&line, "volume-opt=o", shares->list[index].source);
        buf_printf(&line, ",volume-opt=type=overlay,volume-opt=device=overlay%s",
                   engine->is_docker ? ",volume-nocopy" : "");
    }
    strv_add_owned(argv, buf_take(&line));
}

static void add_private(const struct policy *policy, const char *path, struct strv *argv)
{
    const struct rule *size = policy_get(policy, KEY_TMP_SIZE);
    autofree char *limit = size ? xasprintf(",size=%" PRIu64, size->number) : xstrdup("");
    strv_printf(argv, "--tmpfs=%s:rw,exec,nosuid,nodev,mode=1777%s", path, limit);
}

static void add_limits(const struct policy *policy, struct strv *argv)
{
    const struct rule *memory = policy_get(policy, KEY_MEMORY);
    const struct rule *cpus = policy_get(policy, KEY_CPUS);
    const struct rule *pids = policy_get(policy, KEY_PIDS);
    if (memory) {
        strv_printf(argv, "--memory=%" PRIu64, memory->number);
        strv_printf(argv, "--memory-swap=%" PRIu64, memory->number);
    }
    if (cpus) {
        strv_add(argv, "--cpu-period=100000");
        strv_printf(argv, "--cpu-quota=%" PRIu64, cpus->number * 100);
    }
    if (pids)
        strv_printf(argv, "--pids-limit=%" PRIu64, pids->number);
}

/* podman would otherwise ask for more than it may have. */
static void add_ulimit(const char *name, int resource, rlim_t most, struct strv *argv)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return;
    uintmax_t value = limit.rlim_max < most ? limit.rlim_max : most;
    strv_printf(argv, "--ulimit=%s=%ju:%ju", name, value, value);
}

static void add_user(const struct engine *engine, struct strv *argv)
{
    if (engine->needs_id_map)
        strv_printf(argv, "--user=%u:%u", NONROOT_ID, NONROOT_ID);
    else if (engine->maps_user_to_root && (engine->in_gvisor || geteuid() != 0))
        strv_add(argv, "--user=0:0");
    else
        strv_printf(argv, "--user=%u:%u", geteuid(), getegid());
    if (!engine->is_docker && !engine->maps_user_to_root)
        strv_add(argv, "--userns=keep-id");
}

static void add_hardening(const struct engine *engine, struct strv *argv)
{
    /* Labels are off because the alternative is to relabel the user's files. */
    strv_split(argv,
               "--rm --pull=never --network=none --ipc=private --read-only --cap-drop=ALL "
               "--security-opt=no-new-privileges --security-opt=label=disable --init=false "
               "--log-driver=none --no-healthcheck --stop-timeout=0 --workdir=/",
               " ");
    add_user(engine, argv);
    if (!engine->is_docker) {
        strv_split(argv, "--read-only-tmpfs=false --http-proxy=false --image-volume=ignore", " ");
        add_ulimit("nofile", RLIMIT_NOFILE, INT_MAX, argv);
        add_ulimit("nproc", RLIMIT_NPROC, MOST_NPROC, argv);
    }
    if (engine->in_gvisor) {
        strv_add(argv, "--interactive");
        for (const char *const *name = runsc_capabilities; *name; name++)
            strv_printf(argv, "--cap-add=%s", *name);
        return;
    }
    autofree char *profile = self_path("share/bawn/seccomp.json");
    strv_printf(argv, "--security-opt=seccomp=%s", profile);
    strv_add(argv, "--sysctl=net.ipv4.ip_unprivileged_port_start=0");
}

static void add_run(const struct engine *engine, struct strv *argv)
{
    strv_add(argv, engine->program);
    if (engine->runsc) {
        strv_printf(argv, "--runtime=%s", engine->runsc);
        strv_split(argv,
                   "--runtime-flag=network=none --runtime-flag=net-raw "
                   "--runtime-flag=ignore-cgroups",
                   " ");
    }
    strv_add(argv, "run");
    if (engine->in_gvisor && engine->is_docker)
        strv_add(argv, "--runtime=runsc");
}

void engine_command(const struct engine *engine, const struct policy *policy,
                    const struct shares *shares, struct strv *argv)
{
    add_run(engine, argv);
    add_hardening(engine, argv);
    add_limits(policy, argv);
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    strv_printf(argv, "--hostname=%s", host);
    strv_printf(argv, "--name=%s", path_name(shares->scratch));
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->list[i];
        if (share->kind == SHARE_PRIVATE)
            add_private(policy, share->path, argv);
        else if (share->kind != SHARE_STAGED)
            add_bind(share->source, share->path, share->kind == SHARE_WRITABLE, argv);
        else if (engine->needs_id_map)
            add_bind(share->staged, share->path, false, argv);
        else
            add_volume(engine, shares, i, argv);
    }
    for_each_rule (rule, policy, KEY_ALLOW_DEVICE) {
        if (access(rule->text, F_OK) == 0)
            strv_printf(argv, "--device=%s", rule->text);
    }
    autofree char *guest = self_path(GUEST_PROGRAM);
    autofree char *library = self_path(GUEST_PROGRAM GUEST_STAT_LIBRARY);
    add_bind(guest, INIT_INSIDE, false, argv);
    if (engine->in_gvisor)
        add_bind(library, INIT_INSIDE GUEST_STAT_LIBRARY, false, argv);
    strv_add(argv, "--entrypoint=" INIT_INSIDE);
    const struct rule *image = policy_get(policy, KEY_IMAGE);
    if (!image && !engine->is_docker)
        strv_split(argv, "--passwd=false --rootfs", " ");
    strv_add(argv, "--");
    if (image || engine->is_docker)
        strv_add(argv, image ? image->text : EMPTY_IMAGE);
    else
        strv_add_owned(argv, path_join(shares->scratch, SCRATCH_ROOT));
    if (!engine->in_gvisor)
        strv_add(argv, PROVIDED_DIR "/" SUPERVISOR_SOCKET);
}
