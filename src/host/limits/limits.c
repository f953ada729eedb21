#include "host/limits/limits.h"

#include "host/limits/delegate.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/cgroup/controller.h"
#include "lib/protocol/msg.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct limits {
    /* Version 1 has a hierarchy for each controller or for a few together; version 2 has one. */
    struct cgroup groups[CONTROLLER_COUNT];
    size_t group_count;
    struct {
        const struct cgroup *group; /* NULL where the policy sets no limit */
        char *setting;              /* such as "--memory 1G" */
    } used[CONTROLLER_COUNT];
    struct delegation delegation;
    pid_t cleaner;
    int stop_socket; /* the cleaner acts when this is shut down or closed everywhere */
};

static void remove_groups(const struct limits *limits)
{
    for (size_t i = 0; i < limits->group_count; i++)
        cgroup_remove(&limits->groups[i]);
    delegation_restore(&limits->delegation);
}

/* A process of its own can clean up after SIGKILL, and keeps the rights that --user gives up. */
static int start_cleaner(struct limits *limits, struct error *err)
{
    limits->cleaner = msg_fork(&limits->stop_socket);
    if (limits->cleaner != 0)
        return limits->cleaner < 0 ? fail_errno(err, "cannot start a process") : 0;
    sigset_t all;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    (void)setsid();
    if (dup2(limits->stop_socket, STDIN_FILENO) < 0)
        _exit(EXIT_BAWN);
    closefrom(STDOUT_FILENO);
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    remove_groups(limits);
    _exit(0);
}

static const struct cgroup *group_in(struct limits *limits, const char *parent, bool unified,
                                     struct error *err)
{
    for (size_t i = 0; i < limits->group_count; i++)
        if (streq(limits->groups[i].parent, parent))
            return &limits->groups[i];
    struct cgroup *group = &limits->groups[limits->group_count++];
    if (cgroup_create(parent, unified, group, err) == 0)
        return group;
    error_set_fix(err, "%s",
                  err->code == EROFS ? "in a container, set the limit on the container instead"
                                     : "run bawn as root with --user, or have root delegate that "
                                       "cgroup to you");
    return NULL;
}

static int make_groups(const struct policy *policy, struct limits *limits, struct error *err)
{
    autostrv struct strv unified = {0};
    const char *first_unified = NULL;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const char *setting = limits->used[i].setting;
        autofree char *parent = setting ? cgroup_current(CONTROLLERS[i].name) : NULL;
        if (parent) {
            limits->used[i].group = group_in(limits, parent, false, err);
            if (!limits->used[i].group)
                return fail_within(err, "cannot enforce %s", setting);
        } else if (setting) {
            strv_add(&unified, CONTROLLERS[i].name);
            first_unified = first_unified ? first_unified : setting;
        }
    }
    if (first_unified && delegation_acquire(&unified, &limits->delegation, err) < 0)
        return fail_within(err, "cannot enforce %s", first_unified);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const struct rule *rule = policy_get(policy, CONTROLLERS[i].key);
        const struct cgroup **group = &limits->used[i].group;
        if (rule && !*group)
            *group = group_in(limits, limits->delegation.parent, true, err);
        if (rule && (!*group || CONTROLLERS[i].set(*group, rule->number, err) < 0))
            return fail_within(err, "cannot enforce %s", limits->used[i].setting);
    }
    return 0;
}

/* A flag is simply left out, and nothing lifts a managed limit. */
static void suggest_lifting(const struct policy *policy, struct error *err)
{
    autobuf struct buf flags = {0};
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const struct rule *rule = policy_get(policy, CONTROLLERS[i].key);
        if (rule && rule->origin.layer < LAYER_FLAG)
            buf_printf(&flags, " %s none", key_flag(rule->key));
    }
    autofree char *fix = xstrdup(err->fix);
    if (flags.len > 0)
        error_set_fix(err, "%s%sto run with no such limit, pass%s", fix, *fix ? "; " : "",
                      flags.data);
}

int limits_create(const struct policy *policy, struct limits **limits, struct error *err)
{
    *limits = NULL;
    struct limits wanted = {.stop_socket = -1};
    const char *some = NULL;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const struct rule *rule = policy_get(policy, CONTROLLERS[i].key);
        if (rule)
            some = wanted.used[i].setting = xasprintf("%s %s", key_flag(rule->key), rule->text);
    }
    if (!some)
        return 0;
    struct limits *made = xmalloc(sizeof *made);
    *made = wanted;
    if (policy_is_on(policy, KEY_NESTED_USERNS)) {
        error_set(err, 0, "cannot enforce %s: in a user namespace the command could lift it", some);
        error_set_fix(err, "turn off %s", key_place(KEY_NESTED_USERNS));
    } else if (make_groups(policy, made, err) == 0 && start_cleaner(made, err) == 0) {
        *limits = made;
        return 0;
    }
    suggest_lifting(policy, err);
    limits_free(made);
    return -1;
}

int limits_enter(const struct limits *limits, struct error *err)
{
    for (size_t i = 0; limits && i < limits->group_count; i++)
        if (write_all(limits->groups[i].entrance, "0", 1) < 0)
            return fail_errno(err, "cannot enter the cgroup %s", limits->groups[i].path);
    return 0;
}

bool limits_explain(const struct limits *limits, struct strv *reasons)
{
    bool killed = false;
    for (size_t i = 0; limits && i < CONTROLLER_COUNT; i++) {
        const struct controller *controller = &CONTROLLERS[i];
        const struct cgroup *group = limits->used[i].group;
        if (!group || !controller->effect ||
            !cgroup_read_counter(group, controller->counter_files[group->unified],
                                 controller->counter_key))
            continue;
        strv_printf(reasons, "%s (%s)", controller->effect, limits->used[i].setting);
        killed = killed || controller->key == KEY_MEMORY;
    }
    return killed;
}

void limits_free(struct limits *limits)
{
    if (!limits)
        return;
    int status = 0;
    if (limits->cleaner <= 0 || shutdown(limits->stop_socket, SHUT_WR) < 0 ||
        TEMP_FAILURE_RETRY(waitpid(limits->cleaner, &status, 0)) < 0 || status != 0)
        remove_groups(limits);
    close_fd(&limits->stop_socket);
    for (size_t i = 0; i < limits->group_count; i++)
        cgroup_close(&limits->groups[i]);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        free(limits->used[i].setting);
    delegation_free(&limits->delegation);
    free(limits);
}
