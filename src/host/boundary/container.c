#include "host/boundary/container.h"

#include "host/boundary/engine.h"
#include "host/boundary/gvisor.h"
#include "host/boundary/nonroot.h"
#include "host/boundary/staging.h"
#include "host/boundary/supervisor.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/confine/descriptors.h"

#include <ftw.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    HIDDEN_CHECK_EVERY_MS = 100,
    ENGINE_FAILED = 125,
    EMPTY_ARCHIVE_BYTES = 1024,
    GRACE_MS = 2000,
    ENGINE_PATIENCE_MS = 30000,
};

struct container {
    struct supervision supervision;
    struct engine engine;
    struct shares shares;
    struct sockaddr_un address;
    int listener; /* for the guest, unless the channel is the engine's standard input and output */
    pid_t runner;
    /* Between the supervisor and the runner. Closing it ends the container, and it reaches its end
     * when the container and the scratch directory are gone. */
    int stop_socket;
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    (void)remove(path);
    return 0;
}

static void remove_scratch(const char *scratch)
{
    (void)nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Returns whether the engine succeeded. */
static bool order(const struct container *container, const char *words, const char *last, int input)
{
    autostrv struct strv argv = {0};
    strv_add(&argv, container->engine.program);
    strv_split(&argv, words, " ");
    strv_add(&argv, last);
    struct error err;
    pid_t child =
        child_start(&(struct child){argv.items, environ, {input, -1, -1}, .fd_count = 3}, &err);
    return child > 0 && child_wait(child, ENGINE_PATIENCE_MS) == 0;
}

static bool import_empty_image(const struct container *container)
{
    autoclose int archive = memfd_create("bawn-image", MFD_CLOEXEC);
    return !order(container, "image inspect", EMPTY_IMAGE, -1) &&
           ftruncate(archive, EMPTY_ARCHIVE_BYTES) == 0 &&
           order(container, "import -", EMPTY_IMAGE, archive);
}

/* A volume that is missing would be made empty, and what the command wrote would be lost. */
static bool set_volumes(const struct container *container, bool wanted)
{
    for (size_t i = 0; i < container->shares.count; i++) {
        autofree char *name = engine_named_volume(&container->engine, &container->shares, i);
        if (!name)
            continue;
        autofree char *create = xasprintf("volume create --opt=type=overlay --opt=device=overlay "
                                          "--opt=o=%s",
                                          container->shares.list[i].source);
        if (!order(container, wanted ? create : "volume rm --force", name, -1) && wanted) {
            (void)dprintf(container->supervision.log, "cannot create a volume for the stage\n");
            return false;
        }
    }
    return true;
}

/* Returns the engine's wait status. A guest ends by itself once its supervisor is gone. */
static int run_engine(const struct container *container, const struct child *engine)
{
    struct error err;
    pid_t child = child_start(engine, &err);
    if (child < 0) {
        (void)dprintf(container->supervision.log, "%s\n", err.text);
        return 0;
    }
    autoclose int process = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd polled[] = {{.fd = process, .events = POLLIN},
                              {.fd = container->stop_socket, .events = POLLIN}};
    (void)TEMP_FAILURE_RETRY(poll(polled, ARRAY_LEN(polled), -1));
    const char *name = path_name(container->shares.scratch);
    if (TEMP_FAILURE_RETRY(poll(polled, 1, GRACE_MS)) <= 0)
        (void)order(container, "rm --force --volumes", name, -1);
    int status = child_wait(child, ENGINE_PATIENCE_MS);
    if (status != 0)
        (void)order(container, "rm --force --volumes", name, -1);
    return status;
}

/* The runner runs the engine and clears up after it. It is apart from the supervisor so that it can
 * still do so when that, or the launcher, is killed. `standard` may be -1. */
static _Noreturn void become_runner(const struct container *container, int standard)
{
    const struct launch *launch = container->supervision.launch;
    int log = container->supervision.log;
    autostrv struct strv argv = {0};
    engine_command(&container->engine, launch->policy, &container->shares, &argv);
    struct child engine = {argv.items, environ, {standard, standard, log}, .fd_count = 3};
    bool needs_empty_image = container->engine.is_docker && !policy_get(launch->policy, KEY_IMAGE);
    /* The launcher waits for the end of its control socket, and so until the container is gone. */
    int kept[] = {container->stop_socket, standard, log, launch->control};
    (void)setsid();
    descriptors_release_standard();
    /* Asking docker for the image first would slow every start. */
    if (descriptors_keep(kept, ARRAY_LEN(kept), &(struct error){0}) == 0 &&
        set_volumes(container, true) &&
        run_engine(container, &engine) == W_EXITCODE(ENGINE_FAILED, 0) && needs_empty_image &&
        import_empty_image(container) && lseek(log, 0, SEEK_SET) == 0)
        (void)run_engine(container, &engine);
    (void)set_volumes(container, false);
    remove_scratch(container->shares.scratch);
    _exit(0);
}

static int open_listener(struct container *container)
{
    autofree char *path =
        path_join(container->shares.scratch, SCRATCH_PROVIDED "/" SUPERVISOR_SOCKET);
    socklen_t len = unix_address(path, &container->address);
    container->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (container->listener < 0 ||
        bind(container->listener, (struct sockaddr *)&container->address, len) < 0)
        return -1;
    return listen(container->listener, 1);
}

static int start_runner(struct container *container, struct error *err)
{
    struct supervision *supervision = &container->supervision;
    const struct engine *engine = &container->engine;
    int ends[2] = {-1, -1};
    if ((engine->in_gvisor && staging_check_plan(supervision->launch, err) < 0) ||
        shares_make(supervision->launch, &supervision->provisions, &container->shares, err) < 0)
        return -1;
    if ((engine->in_gvisor ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                           : open_listener(container)) < 0)
        return fail_errno(err, "cannot make a socket for the container");
    supervision->channel = ends[0];
    autoclose int engines = ends[1];
    if (engine->needs_id_map && nonroot_give_scratch(container->shares.scratch, err) < 0)
        return -1;
    container->runner = msg_fork(&container->stop_socket);
    if (container->runner == 0)
        become_runner(container, engines);
    return container->runner < 0 ? fail_errno(err, "cannot start a process") : 0;
}

/* The socket takes one client, before the command runs, and is then gone. */
static int await_guest(struct container *container, struct error *err)
{
    struct supervision *supervision = &container->supervision;
    struct pollfd polled[] = {{.fd = container->listener, .events = POLLIN},
                              {.fd = container->stop_socket, .events = POLLIN},
                              {.fd = supervision->launch->channel, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(polled, ARRAY_LEN(polled), -1)) > 0 && polled[2].revents)
        supervisor_obey_early(supervision->launch);
    if (polled[0].revents)
        supervision->channel = accept4(container->listener, NULL, NULL, SOCK_CLOEXEC);
    close_fd(&container->listener);
    (void)unlink(container->address.sun_path);
    return supervision->channel < 0 ? fail(err, "the container did not start") : 0;
}

static void check_hidden(void *owner, short happened)
{
    (void)happened;
    struct container *container = owner;
    struct error err = {0};
    if (shares_check_hidden(&container->shares, &err) < 0)
        launch_fail(container->supervision.launch, &err);
    if (container->shares.hidden_count > 0)
        container->supervision.hidden_paths.deadline = now_ms() + HIDDEN_CHECK_EVERY_MS;
}

static int serve(struct container *container, struct error *err)
{
    struct supervision *supervision = &container->supervision;
    const struct policy *policy = supervision->launch->policy;
    supervision->kind = container->engine.in_gvisor
                            ? runsc_guest
                            : (struct guest_kind){.guarded = true, .checks_limits = true};
    supervision->kind.in_image = policy_get(policy, KEY_IMAGE);
    if (supervision->kind.in_image && !plan_assigned_value(policy, "PATH"))
        environment_change(&supervision->provisions.environment, "PATH");
    supervision->hidden_paths = (struct watch){-1, 0, 1, check_hidden, container};
    loop_add(&supervision->loop, &supervision->hidden_paths);
    return supervise(supervision, err);
}

static int run(struct container *container, struct error *err)
{
    struct supervision *supervision = &container->supervision;
    const struct launch *launch = supervision->launch;
    supervision->provisions = provisions_begin(launch->policy);
    (void)umask(022);
    if (supervisor_detach(supervision, err) < 0 ||
        provisions_receive(launch, &supervision->provisions, err) < 0)
        return -1;
    if (!mkdtemp(container->shares.scratch))
        return fail_errno(err, "cannot make a directory in /tmp");
    if (start_runner(container, err) < 0) {
        remove_scratch(container->shares.scratch);
        return -1;
    }
    int result = container->engine.in_gvisor ? 0 : await_guest(container, err);
    bool refused = result == 0 && container->engine.needs_id_map &&
                   nonroot_map_shares(launch, &container->shares, supervision->channel, err) < 0;
    if (result == 0 && !refused)
        result = serve(container, err);
    close_fd(&supervision->channel);
    close_fd(&container->stop_socket);
    (void)TEMP_FAILURE_RETRY(waitpid(container->runner, NULL, 0));
    if (result == 0)
        return refused ? -1 : 0;
    supervisor_quote_log(supervision->log, err);
    return fail_with_fix(err, "see that `%s run` works for you%s; bawn pulls no image",
                         path_name(container->engine.program),
                         container->engine.in_gvisor ? " with the runtime runsc" : "");
}

static int check_rules(const struct launch *launch, const struct engine *engine, struct error *err)
{
    const struct policy *policy = launch->policy;
    for_each_rule (rule, policy, KEY_ALLOW_DEVICE) {
        if (!rule->glob && starts_with(rule->text, "/dev/") && !strchr(rule->text, ':') &&
            !path_within(rule->text, "/dev/pts"))
            continue;
        autofree char *named = rule_describe(rule);
        error_set(err, 0, "the container boundary cannot hold %s", named);
        return fail_with_fix(err, "name each device by its path beneath /dev");
    }
    /* The daemon would leave files of root's in the stage. */
    if (launch->stage && engine->is_docker && !engine->maps_user_to_root) {
        error_set(err, 0, "a docker daemon of another user cannot hold --stage or --ephemeral");
        return fail_with_fix(err, "install podman, or choose another --boundary");
    }
    return 0;
}

pid_t container_start(struct launch *launch, struct error *err)
{
    autoengine struct engine engine;
    if (engine_find(launch->policy, policy_runs_on(launch->policy, "gvisor"), &engine, err) < 0 ||
        check_rules(launch, &engine, err) < 0)
        return -1;
    pid_t child = fork();
    if (child != 0)
        return child < 0 ? fail_errno(err, "cannot start a process") : child;
    struct container container = {
        .supervision.launch = launch, .engine = engine, .shares.scratch = SCRATCH_TEMPLATE};
    if (run(&container, err) < 0)
        launch_fail(launch, err);
    _exit(0);
}

int container_check(const struct policy *policy, struct error *err)
{
    autoengine struct engine engine;
    return engine_find(policy, false, &engine, err);
}
