#include "host/boundary/engine.h"

#include "host/boundary/docker.h"
#include "host/boundary/nonroot.h"
#include "host/boundary/program.h"
#include "host/boundary/runsc.h"
#include "host/boundary/supervisor.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

#include <inttypes.h>
#include <limits.h>

#define INIT_INSIDE "/dev/.bawn-guest"

enum {
    MOST_NPROC = 1 << 22,
};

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
    if (named && !streq(named, "podman") && !streq(named, "docker")) {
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

char *engine_named_volume(const struct engine *engine, const struct shares *shares, size_t index,
                          const char *scratch)
{
    if (!engine->runsc || shares->list[index].kind != SHARE_STAGED)
        return NULL;
    return xasprintf("%s-%zu", path_name(scratch), index);
}

static void add_volume(const char *name, const char *path, struct strv *argv)
{
    struct buf line = {0};
    buf_printf(&line, "--mount=type=volume,src=%s", name);
    add_field(&line, "dst", path);
    strv_add_owned(argv, buf_take(&line));
}

static void add_share(const struct engine *engine, const struct share *share, struct strv *argv)
{
    struct buf line = {0};
    buf_printf(&line, "--mount=type=%s", share->kind == SHARE_STAGED ? "volume" : "bind");
    add_field(&line, "dst", share->path);
    add_field(&line, share->kind == SHARE_STAGED ? "volume-opt=o" : "src", share->source);
    if (share->kind == SHARE_STAGED)
        buf_printf(&line, ",volume-opt=type=overlay,volume-opt=device=overlay%s",
                   engine->is_docker ? ",volume-nocopy" : "");
    else if (share->kind != SHARE_WRITABLE)
        buf_add_text(&line, ",ro");
    strv_add_owned(argv, buf_take(&line));
}

static void add_read_only(const struct engine *engine, const char *source, const char *path,
                          struct strv *argv)
{
    add_share(
        engine,
        &(struct share){.kind = SHARE_READ_ONLY, .path = (char *)path, .source = (char *)source},
        argv);
}

static void add_private(const struct policy *policy, const char *path, struct strv *argv)
{
    const struct rule *size = policy_get(policy, KEY_TMP_SIZE);
    autofree char *limit = size ? xasprintf(",size=%" PRIu64, size->number) : xstrdup("");
    strv_add_owned(argv, xasprintf("--tmpfs=%s:rw,exec,nosuid,nodev,mode=1777%s", path, limit));
}

static void add_limits(const struct policy *policy, struct strv *argv)
{
    const struct rule *memory = policy_get(policy, KEY_MEMORY);
    const struct rule *cpus = policy_get(policy, KEY_CPUS);
    const struct rule *pids = policy_get(policy, KEY_PIDS);
    if (memory) {
        strv_add_owned(argv, xasprintf("--memory=%" PRIu64, memory->number));
        strv_add_owned(argv, xasprintf("--memory-swap=%" PRIu64, memory->number));
    }
    if (cpus) {
        strv_add(argv, "--cpu-period=100000");
        strv_add_owned(argv, xasprintf("--cpu-quota=%" PRIu64, cpus->number * 100));
    }
    if (pids)
        strv_add_owned(argv, xasprintf("--pids-limit=%" PRIu64, pids->number));
}

/* podman would otherwise ask for more than it may have. */
static void add_ulimit(const char *name, int resource, rlim_t most, struct strv *argv)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return;
    uintmax_t value = limit.rlim_max < most ? limit.rlim_max : most;
    strv_add_owned(argv, xasprintf("--ulimit=%s=%ju:%ju", name, value, value));
}

static void add_user(const struct engine *engine, struct strv *argv)
{
    if (engine->needs_id_map)
        strv_add_owned(argv, xasprintf("--user=%u:%u", NONROOT_ID, NONROOT_ID));
    else if (engine->maps_user_to_root && (engine->in_gvisor || geteuid() != 0))
        strv_add(argv, "--user=0:0");
    else
        strv_add_owned(argv, xasprintf("--user=%u:%u", geteuid(), getegid()));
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
            strv_add_owned(argv, xasprintf("--cap-add=%s", *name));
        return;
    }
    autofree char *profile = self_path("share/bawn/seccomp.json");
    strv_add_owned(argv, xasprintf("--security-opt=seccomp=%s", profile));
    strv_add(argv, "--sysctl=net.ipv4.ip_unprivileged_port_start=0");
}

static void add_run(const struct engine *engine, struct strv *argv)
{
    strv_add(argv, engine->program);
    if (engine->runsc) {
        strv_add_owned(argv, xasprintf("--runtime=%s", engine->runsc));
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
                    const struct shares *shares, const char *scratch, struct strv *argv)
{
    add_run(engine, argv);
    add_hardening(engine, argv);
    add_limits(policy, argv);
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    strv_add_owned(argv, xasprintf("--hostname=%s", host));
    strv_add_owned(argv, xasprintf("--name=%s", path_name(scratch)));
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->list[i];
        autofree char *volume = engine_named_volume(engine, shares, i, scratch);
        if (volume)
            add_volume(volume, share->path, argv);
        else if (share->kind == SHARE_PRIVATE)
            add_private(policy, share->path, argv);
        else if (share->kind == SHARE_STAGED && engine->needs_id_map)
            add_read_only(engine, share->staged, share->path, argv);
        else
            add_share(engine, share, argv);
    }
    for_each_rule (rule, policy, KEY_ALLOW_DEVICE) {
        if (access(rule->text, F_OK) == 0)
            strv_add_owned(argv, xasprintf("--device=%s", rule->text));
    }
    autofree char *guest = self_path(GUEST_PROGRAM);
    autofree char *library = self_path(GUEST_PROGRAM GUEST_STAT_LIBRARY);
    add_read_only(engine, guest, INIT_INSIDE, argv);
    if (engine->in_gvisor)
        add_read_only(engine, library, INIT_INSIDE GUEST_STAT_LIBRARY, argv);
    strv_add(argv, "--entrypoint=" INIT_INSIDE);
    const struct rule *image = policy_get(policy, KEY_IMAGE);
    if (!image && !engine->is_docker)
        strv_split(argv, "--passwd=false --rootfs", " ");
    strv_add(argv, "--");
    if (image || engine->is_docker)
        strv_add(argv, image ? image->text : EMPTY_IMAGE);
    else
        strv_add_owned(argv, path_join(scratch, SCRATCH_ROOT));
    if (!engine->in_gvisor)
        strv_add(argv, PROVIDED_DIR "/" SUPERVISOR_SOCKET);
}
