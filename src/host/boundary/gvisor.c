#include "host/boundary/gvisor.h"

#include "host/boundary/container.h"
#include "host/boundary/engine.h"
#include "host/boundary/view.h"
#include "lib/base/child.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/policy/program.h"
#include "lib/protocol/msg.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/membarrier.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    PATIENCE_MS = 120000,
    EXIT_PATIENCE_MS = 10000,
};

const struct guest_kind runsc_guest = {
    .network = GUEST_NETWORK_NETSTACK, .lacks_key_signals = true, .shifts = true};

const char *const runsc_capabilities[] = {"CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_NET_BIND_SERVICE",
                                          "CAP_SETUID",    "CAP_SETGID",  "CAP_SETFCAP",
                                          "CAP_SETPCAP",   NULL};

char *runsc_find(const struct policy *policy, struct error *err)
{
    char *program = program_find(policy, "runsc");
    if (!program) {
        error_set(err, 0, "gVisor's runsc is not on PATH");
        error_set_fix(err, "sudo apt install runsc");
    }
    return program;
}

static void add_mount(json_t *mounts, const char *type, const char *source, const char *path,
                      json_t *options)
{
    (void)json_array_append_new(mounts, json_pack("{ss ss ss so}", "type", type, "source", source,
                                                  "destination", path, "options", options));
}

/* The view's own mounts say what can be written, so none here is read-only. Its /tmp and /dev/shm
 * are replaced by gVisor's, which are faster and hold sockets. */
static json_t *describe_mounts(const struct launch *launch)
{
    json_t *mounts = json_array();
    const struct rule *size = policy_get(launch->policy, KEY_TMP_SIZE);
    autofree char *limit = size ? xasprintf("size=%" PRIu64, size->number) : NULL;
    const char *private = NULL;
    add_mount(mounts, "bind", PROVIDED_DIR, PROVIDED_DIR, json_pack("[ss]", "rbind", "ro"));
    for (size_t i = 0; i < launch->plan->count; i++) {
        const struct step *step = &launch->plan->steps[i];
        if (step->kind == STEP_PRIVATE) {
            private = step->path;
            add_mount(mounts, "tmpfs", "tmpfs", private, json_pack("[ss*]", "mode=1777", limit));
        } else if (path_within(step->path, "/dev/shm") ||
                   (private && path_within(step->path, private))) {
            add_mount(mounts, "bind", step->path, step->path, json_pack("[ss]", "rbind", "rslave"));
        }
    }
    return mounts;
}

static int write_bundle(const struct launch *launch, const char *guest, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    autojson json_t *held = json_array();
    for (const char *const *name = runsc_capabilities; *name; name++)
        (void)json_array_append_new(held, json_string(*name));
    struct rlimit files = launch->setting.open_files;
    autojson json_t *process =
        json_pack("{s[s] ss s{sisi} s{sOsOsO} sb s[{sssIsI}]}", "args", guest, "cwd", "/", "user",
                  "uid", 0, "gid", 0, "capabilities", "bounding", held, "effective", held,
                  "permitted", held, "noNewPrivileges", true, "rlimits", "type", "RLIMIT_NOFILE",
                  "soft", (json_int_t)files.rlim_max, "hard", (json_int_t)files.rlim_max);
    autojson json_t *spec =
        json_pack("{ss ss s{ss} sO so s{ss}}", "ociVersion", "1.0.0", "hostname", host, "root",
                  "path", "/", "process", process, "mounts", describe_mounts(launch), "linux",
                  "rootfsPropagation", "rslave");
    if (!spec || json_dump_file(spec, VIEW_SCRATCH "/config.json", JSON_COMPACT) < 0)
        return fail_errno(err, "cannot write gVisor's configuration");
    return 0;
}

/* Each process of an older runsc registers for this barrier as it starts, and waits some 10 ms for
 * the kernel. Only the KVM platform uses the barrier, and the view has no /dev/kvm. */
static int skip_registration(struct error *err)
{
    if (child_skip_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) < 0)
        return fail_errno(err, "cannot load a seccomp filter for gVisor");
    return 0;
}

/* No --host-uds: the guest reaches none of the sockets that it can see. Since 2023, runsc would by
 * default keep what is written beneath the root to itself. */
static int run(struct supervision *supervision, char *program, const char *guest, struct error *err)
{
    autostrv struct strv argv = {0};
    strv_add(&argv, program);
    strv_split(&argv,
               "--root=" VIEW_SCRATCH "/state --rootless --network=none --net-raw --overlay2=none "
               "--ignore-cgroups run --bundle=" VIEW_SCRATCH " bawn",
               " ");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot make a socket for gVisor");
    supervision->channel = ends[0];
    if (write_bundle(supervision->launch, guest, err) < 0)
        return -1;
    struct child child = {argv.items,
                          NULL,
                          {ends[1], ends[1], supervision->log},
                          .fd_count = 3,
                          .prepare = skip_registration};
    pid_t runsc = child_start(&child, err);
    if (runsc < 0)
        return -1;
    close_fd(&ends[1]);
    if (supervise(supervision, err) < 0) {
        supervisor_quote_log(supervision->log, err);
        return -1;
    }
    /* gVisor writes what it has cached as it exits. */
    close_fd(&supervision->channel);
    (void)child_wait(runsc, EXIT_PATIENCE_MS);
    return 0;
}

static int check_launch(const struct launch *launch, struct error *err)
{
    static const enum key limits[] = {KEY_MEMORY, KEY_CPUS};
    const struct policy *policy = launch->policy;
    for_each_in (limit, limits) {
        if (!policy_get(policy, KEY_IMAGE) || !policy_get(policy, *limit))
            continue;
        error_set(err, 0,
                  "the gvisor boundary cannot hold %s with --image: nothing shows whether "
                  "the engine enforces it",
                  key_flag(*limit));
        return fail_with_fix(err, "leave --image out, or use --boundary container");
    }
    if (!launch->watch_reads)
        return 0;
    error_set(err, 0, "the gvisor boundary cannot hold --learn, which needs the guard");
    return fail_with_fix(err, "learn the rules behind another --boundary");
}

pid_t gvisor_start(struct launch *launch, struct error *err)
{
    if (check_launch(launch, err) < 0)
        return -1;
    if (policy_get(launch->policy, KEY_IMAGE))
        return container_start(launch, err);
    autofree char *program = runsc_find(launch->policy, err);
    autofree char *guest = self_path(GUEST_PROGRAM);
    struct supervision supervision = {launch, .kind = runsc_guest, .patience_ms = PATIENCE_MS};
    pid_t child = program ? view_fork(&supervision, err) : -1;
    if (child != 0)
        return child;
    if (run(&supervision, program, guest, err) < 0)
        launch_fail(launch, err);
    _exit(0);
}

int gvisor_check(const struct policy *policy, struct error *err)
{
    autoengine struct engine engine = {0};
    if (policy && policy_get(policy, KEY_IMAGE))
        return engine_find(policy, true, &engine, err);
    autofree char *program = runsc_find(policy, err);
    return program ? 0 : -1;
}
