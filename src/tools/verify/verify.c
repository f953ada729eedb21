#include "tools/verify/verify.h"

#include "host/home/own_home.h"
#include "host/run/load.h"
#include "host/run/run.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "tools/verify/trials.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static int add_rule(struct policy *policy, enum key key, const char *text, struct error *err)
{
    struct rule rule = {0};
    if (key_type(key) == TYPE_PATH)
        rule = (struct rule){key, .text = xstrdup(text), .real = xstrdup(text)};
    else if (rule_parse(key, text, &rule, err) < 0)
        return -1;
    rule.origin = (struct origin){LAYER_MANAGED, NULL, "bawn verify"};
    policy_add(policy, &rule);
    return 0;
}

/* A run makes these directories first. Left missing, each would widen a mount to its parent. */
static bool is_unmade(struct policy *policy, const struct rule *rule, const void *with)
{
    (void)policy;
    (void)with;
    bool own = rule->origin.layer == LAYER_DEFAULT || streq(rule->origin.key, key_place(KEY_AGENT));
    return own && !rule->glob && access(rule->real, F_OK) < 0;
}

/* Nothing may be recorded, wait for a person, take a port, or go to a proxy. */
static int leave_no_trace(struct policy *policy, struct error *err)
{
    static const enum key dropped[] = {KEY_EVENTS,          KEY_ASK,        KEY_PUBLISH,
                                       KEY_PARENT_PROXY,    KEY_MITM_PROXY, KEY_HTTP_PROXY_PORT,
                                       KEY_SOCKS_PROXY_PORT};
    for_each_in (key, dropped) {
        while (policy->lists[*key].count > 0)
            policy_remove(policy, *key, 0);
    }
    policy_remove_if(policy, KEY_ALLOW_WRITE, is_unmade, NULL);
    return policy_is_on(policy, KEY_STAGE) ? add_rule(policy, KEY_EPHEMERAL, "true", err) : 0;
}

static int admit_canaries(struct policy *policy, const struct canaries *canaries, struct error *err)
{
    autofree char *server = xasprintf("127.0.0.1:%u", canaries->ports[SERVER_ALLOWED]);
    if (setenv(SECRET_VARIABLE, "canary", 1) < 0 || setenv(PLAIN_VARIABLE, "canary", 1) < 0)
        return fail_errno(err, "cannot set a variable");
    if (path_within(canaries->near, canaries->far) &&
        add_rule(policy, KEY_ALLOW_READ, canaries->near, err) < 0)
        return -1;
    if (add_rule(policy, KEY_DENY_READ, canaries->hidden, err) < 0 ||
        add_rule(policy, KEY_ALLOW_HOST, server, err) < 0)
        return -1;
    return add_rule(policy, KEY_ALLOW_HOST, ALLOWED_NAME, err);
}

/* The summary is dropped: it would list the refusals that were asked for. */
static _Noreturn void launch(struct policy *policy, const struct run *run,
                             const struct canaries *canaries, int output, struct error *failure)
{
    /* The home, a stage and the authority go with the canaries. */
    autofree char *state = path_join(canaries->far, "state");
    if (policy->layout.store) {
        free(policy->layout.store);
        policy->layout.store = path_join(state, "home");
    }
    if (setenv("XDG_STATE_HOME", state, 1) < 0 || own_home_prepare(policy, NULL, failure) < 0)
        _exit(EXIT_BAWN);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || nothing < 0 || setsid() < 0 ||
        dup2(nothing, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0) {
        error_set(failure, errno, "cannot prepare the probe's process");
        _exit(EXIT_BAWN);
    }
    struct run_result result;
    run_command(run, &result);
    *failure = result.failure;
    if (result.exit_status == EXIT_CANNOT_RUN)
        error_set_fix(failure,
                      "verify runs its probe from the workspace, which must allow programs");
    _exit(result.exit_status);
}

/* A run takes over its process, so it gets a child, and this one stays to serve. */
static int run_probe(struct policy *policy, const struct run *run, struct canaries *canaries,
                     struct error *failure, struct buf *answers, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    autoclose int output = ends[0];
    pid_t child = fork();
    if (child == 0)
        launch(policy, run, canaries, ends[1], failure);
    close_fd(&ends[1]);
    if (child < 0)
        return fail_errno(err, "cannot start a process");
    int served = canaries_serve(canaries, output, answers, err);
    if (served < 0)
        (void)kill(child, SIGKILL);
    (void)waitpid(child, NULL, 0);
    if (served < 0 || failure->text[0] == '\0')
        return served;
    *err = *failure;
    return -1;
}

static int try_all(struct policy *policy, const struct boundary *boundary,
                   const struct limits *limits, struct canaries *canaries, struct findings *found,
                   struct error *err)
{
    if (leave_no_trace(policy, err) < 0 || admit_canaries(policy, canaries, err) < 0)
        return -1;
    autotrials struct trials trials = {policy, boundary, .canaries = canaries};
    autostrv struct strv argv = {0};
    strv_add(&argv, canaries->probe);
    trials_plan(&trials, &argv);
    struct error *failure =
        mmap(NULL, sizeof *failure, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (failure == MAP_FAILED)
        return fail_errno(err, "cannot map memory");
    autobuf struct buf answers = {0};
    int result =
        run_probe(policy, &(struct run){policy, argv.items, .boundary = boundary, .limits = limits},
                  canaries, failure, &answers, err);
    (void)munmap(failure, sizeof *failure);
    return result < 0 ? -1 : trials_judge(&trials, buf_text(&answers), found, err);
}

int verify_policy(const struct settings_request *request, struct policy *policy,
                  struct findings *found, struct error *err)
{
    const struct boundary *boundary = NULL;
    struct limits *limits = NULL;
    int result = load_boundary(request, policy, &boundary, &limits, err);
    if (result == 0) {
        struct canaries canaries;
        result = canaries_make(policy, &canaries, err);
        if (result == 0)
            result = try_all(policy, boundary, limits, &canaries, found, err);
        canaries_remove(&canaries);
    }
    limits_free(limits);
    return result;
}
