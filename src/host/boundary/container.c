#include "host/boundary/container.h"

#include "host/boundary/engine_runner.h"
#include "host/boundary/nonroot.h"
#include "host/boundary/program.h"
#include "host/boundary/runsc.h"
#include "host/boundary/staging.h"
#include "host/boundary/supervisor.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

enum {
    UNCOVERED_PATH_EVERY_MS = 100,
};

struct container {
    const struct launch *launch;
    struct engine engine;
    struct provisions provisions;
    struct shares shares;
    struct watch uncovered_paths;
    char scratch[sizeof "/tmp/bawn-XXXXXX"];
    struct sockaddr_un address;
    int log;
    int stop_socket;
    int listener; /* for the guest; or else: */
    int channel;
    pid_t engine_runner;
};

static int open_listener(struct container *container)
{
    struct sockaddr_un *address = &container->address;
    address->sun_family = AF_UNIX;
    (void)snprintf(address->sun_path, sizeof address->sun_path,
                   "%s/" SCRATCH_PROVIDED "/" SUPERVISOR_SOCKET, container->scratch);
    container->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (container->listener < 0 ||
        bind(container->listener, (struct sockaddr *)address, sizeof *address) < 0)
        return -1;
    return listen(container->listener, 1);
}

static int start_engine(struct container *container, struct error *err)
{
    const struct launch *launch = container->launch;
    const struct engine *engine = &container->engine;
    int ends[2] = {-1, -1};
    if ((engine->in_gvisor && staging_check_plan(launch, err) < 0) ||
        shares_make(launch, launch->plan, &container->provisions, container->scratch,
                    &container->shares, err) < 0)
        return -1;
    if ((engine->in_gvisor ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)
                           : open_listener(container)) < 0)
        return fail_errno(err, "cannot make a socket for the container");
    container->channel = ends[0];
    autoclose int engines = ends[1];
    if (engine->needs_id_map && nonroot_give_scratch(container->scratch, err) < 0)
        return -1;
    autostrv struct strv argv = {0};
    engine_command(engine, launch->policy, &container->shares, container->scratch, &argv);
    struct engine_runner engine_runner = {
        .engine = engine,
        .argv = argv.items,
        .shares = &container->shares,
        .scratch = container->scratch,
        .needs_empty_image = engine->is_docker && !policy_get(launch->policy, KEY_IMAGE),
        .standard = engines,
        .log = container->log,
        .control = launch->control};
    container->engine_runner = engine_runner_start(&engine_runner, &container->stop_socket, err);
    return container->engine_runner < 0 ? -1 : 0;
}

/* The socket takes one client, before the command runs, and is then gone. */
static int await_guest(struct container *container, struct error *err)
{
    struct pollfd polled[] = {{.fd = container->listener, .events = POLLIN},
                              {.fd = container->stop_socket, .events = POLLIN},
                              {.fd = container->launch->channel, .events = POLLIN}};
    if (container->channel >= 0)
        return 0;
    while (TEMP_FAILURE_RETRY(poll(polled, ARRAY_LEN(polled), -1)) > 0 && polled[2].revents)
        supervisor_obey_early(container->launch);
    if (polled[0].revents)
        container->channel = accept4(container->listener, NULL, NULL, SOCK_CLOEXEC);
    close_fd(&container->listener);
    (void)unlink(container->address.sun_path);
    return container->channel < 0 ? fail(err, "the container did not start") : 0;
}

static int map_ids(const struct container *container, struct error *err)
{
    struct ucred guest = {0};
    (void)getsockopt(container->channel, SOL_SOCKET, SO_PEERCRED, &guest,
                     &(socklen_t){sizeof guest});
    return nonroot_map_shares(container->launch, &container->shares, guest.pid, err);
}

static void check_uncovered_paths(void *owner, short happened)
{
    (void)happened;
    struct container *container = owner;
    struct error err = {0};
    if (uncovered_paths_check(&container->shares.uncovered_paths, &err) < 0)
        supervisor_fail(container->launch, &err);
    if (container->shares.uncovered_paths.count > 0)
        container->uncovered_paths.deadline = now_ms() + UNCOVERED_PATH_EVERY_MS;
}

static int serve(struct container *container, struct error *err)
{
    const struct policy *policy = container->launch->policy;
    struct strv *environment = &container->provisions.environment;
    struct guest_kind kind = {.guarded = true, .checks_limits = true};
    if (container->engine.in_gvisor)
        kind = runsc_guest(container->provisions.uid, container->provisions.gid);
    kind.in_image = policy_get(policy, KEY_IMAGE);
    bool keeps_path = !kind.in_image;
    for_each_rule (rule, policy, KEY_SET_ENV)
        keeps_path |= starts_with(rule->text, "PATH=");
    if (!keeps_path)
        environment_change(environment, "PATH");
    struct loop loop = {0};
    container->uncovered_paths = (struct watch){-1, 0, 1, check_uncovered_paths, container};
    loop_add(&loop, &container->uncovered_paths);
    int result = supervise(&(struct supervision){container->launch, environment->items, kind, &loop,
                                                 container->channel, 0, NULL},
                           err);
    loop_free(&loop);
    return result;
}

static int run(struct container *container, struct error *err)
{
    (void)umask(022);
    if (supervisor_detach(container->launch, NULL, 0, err) < 0 ||
        provisions_receive(container->launch, &container->provisions, err) < 0 ||
        (container->log = program_open_log(err)) < 0)
        return -1;
    if (!mkdtemp(container->scratch))
        return fail_errno(err, "cannot make a directory in /tmp");
    if (start_engine(container, err) < 0) {
        engine_runner_remove_scratch(container->scratch);
        return -1;
    }
    int result = await_guest(container, err);
    bool refused = result == 0 && container->engine.needs_id_map && map_ids(container, err) < 0;
    if (result == 0 && !refused)
        result = serve(container, err);
    close_fd(&container->channel);
    close_fd(&container->stop_socket);
    (void)TEMP_FAILURE_RETRY(waitpid(container->engine_runner, NULL, 0));
    if (result == 0)
        return refused ? -1 : 0;
    program_blame(container->log, err);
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

static pid_t start(const struct launch *launch, bool in_gvisor, struct error *err)
{
    struct container container = {.launch = launch, .scratch = "/tmp/bawn-XXXXXX", .listener = -1};
    pid_t child = -1;
    if (engine_find(launch->policy, in_gvisor, &container.engine, err) == 0 &&
        check_rules(launch, &container.engine, err) == 0 && (child = fork()) < 0)
        error_set(err, errno, "cannot start a process");
    if (child == 0) {
        provisions_begin(launch, &container.provisions);
        if (run(&container, err) < 0)
            supervisor_fail(launch, err);
        _exit(0);
    }
    engine_free(&container.engine);
    return child;
}

pid_t container_start(const struct launch *launch, struct error *err)
{
    return start(launch, false, err);
}

pid_t container_start_gvisor(const struct launch *launch, struct error *err)
{
    return start(launch, true, err);
}

int container_check(const struct policy *policy, struct error *err)
{
    autoengine struct engine engine;
    return engine_find(policy, false, &engine, err);
}
