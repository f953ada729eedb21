#include "host/live/widen.h"

#include "host/home/own_home.h"
#include "host/plan/plan.h"
#include "host/run/environment.h"
#include "host/sandbox/guard_start.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/checker.h"
#include "lib/checks/state.h"
#include "lib/net/ssh_host.h"
#include "lib/policy/secret_file.h"
#include "lib/protocol/policy_codec.h"

#include <fcntl.h>

enum {
    PATIENCE_MS = 5000,
};

struct policy *widen_policy(const struct policy *policy, const struct rule *rule, struct error *err)
{
    autofree struct policy *next = xcalloc(1, sizeof *next);
    autobuf struct buf bytes = {0};
    policy_write(&bytes, policy, FOR_GATEWAY);
    struct cursor copy = cursor_over(bytes.data, bytes.len);
    if (policy_read(&copy, next, err) < 0)
        return NULL;
    next->run = policy->run;
    struct rule added = *rule;
    added.text = xstrdup(rule->text);
    added.real = rule->real ? xstrdup(rule->real) : NULL;
    added.host =
        rule->host ? memcpy(xmalloc(sizeof *rule->host), rule->host, sizeof *rule->host) : NULL;
    added.detail = json_incref(rule->detail);
    policy_add(next, &added);
    if (rule->key == KEY_SSH && ssh_host_allow(next, rule, err) < 0) {
        policy_free(next);
        return NULL;
    }
    return steal(next);
}

static int needs_restart(const struct rule *rule, const char *cause, struct error *err)
{
    error_set(err, 0, "%s cannot be added to this sandbox while it runs, since %s", rule->text,
              cause);
    return fail_with_fix(err, "start it again with %s, " WIDEN_LATER, key_flag(rule->key));
}

/* Sends a message with a socket, on which the inside answers with an errno or 0. */
static int order(struct sandbox *sandbox, enum msg_type type, const struct buf *body, int fd,
                 struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot reach the sandbox");
    autoclose int answers = ends[0];
    int sent = msg_send_fds(sandbox->from_inside.fd, type, body->data, body->len,
                            (int[]){ends[1], fd}, fd < 0 ? 1 : 2);
    close_fd(&ends[1]);
    int code = ETIMEDOUT;
    /* The guard may be waiting for an answer of its own meanwhile. */
    struct pollfd polled[] = {{.fd = answers, .events = POLLIN},
                              {.fd = sandbox->from_inside.fd, .events = POLLIN}};
    for (int64_t end = now_ms() + PATIENCE_MS; sent == 0 && !polled[0].revents && now_ms() < end &&
                                               poll(polled, ARRAY_LEN(polled), PATIENCE_MS) > 0;)
        sandbox_listen(sandbox, 0);
    (void)!recv(answers, &code, sizeof code, MSG_DONTWAIT);
    errno = code;
    return code == 0 ? 0 : fail_errno(err, "the sandbox did not take the rule");
}

static bool has_step(const struct plan *plan, const struct step *step)
{
    for (const struct step *other = plan->steps; other < plan->steps + plan->count; other++) {
        if (other->kind == step->kind && streq(other->path, step->path))
            return true;
    }
    return false;
}

static void add_step(struct plan *plan, struct step step)
{
    step.path = xstrdup(step.path);
    step.source = step.source ? xstrdup(step.source) : NULL;
    (void)array_add(plan->steps, plan->count, step);
}

/* A mount over other mounts would cut off the processes that are in them, and would show what is to
 * be hidden in it for a moment. Returns what stands in the way, or NULL. */
static const char *list_new_steps(const struct plan *old, const struct plan *new,
                                  struct plan *added)
{
    for (const struct step *step = old->steps; step < old->steps + old->count; step++) {
        if (step->kind == STEP_HIDDEN && !has_step(new, step))
            add_step(added, (struct step){STEP_UNCOVERED, .path = step->path});
    }
    for (const struct step *step = new->steps; step < new->steps + new->count; step++) {
        if (has_step(old, step))
            continue;
        if (step->kind != STEP_READ_ONLY && step->kind != STEP_WRITABLE && step->kind != STEP_LINK)
            return step->path;
        for (const struct step *other = old->steps; other < old->steps + old->count; other++) {
            bool is_absorbed =
                !has_step(new, other) && other->kind != STEP_WRITABLE && other->kind != STEP_OWN;
            if ((path_within(other->path, step->path) && !is_absorbed) ||
                (other->kind == STEP_HIDDEN && !is_absorbed &&
                 path_within(step->path, other->path)))
                return other->path;
        }
        add_step(added, *step);
    }
    for_each_string (path, &new->absent) {
        if (!strv_contains(&old->absent, *path))
            strv_add(&added->absent, *path);
    }
    return NULL;
}

static int refuse_protected(const struct policy *next, const struct rule *rule, struct error *err)
{
    struct stat status;
    bool is_directory = stat(rule->real, &status) == 0 && S_ISDIR(status.st_mode);
    autofree char *path = is_directory ? path_join(rule->real, "file") : xstrdup(rule->real);
    struct checker *checker = checker_new(next, -1, NULL);
    struct explained_verdict result;
    checker_check(checker, &(struct file_op){WRITE_OPEN, {-1, path}, .flags = O_CREAT}, &result);
    bool is_protected = !verdict_allows(&result.verdict) && result.verdict.remedy == KEY_UNPROTECT;
    explained_verdict_free(&result);
    checker_free(checker);
    if (!is_protected)
        return 0;
    error_set(err, 0, "%s stays refused, because it is protected", rule->text);
    return fail_with_fix(err, "start the sandbox again with --unprotect and that path");
}

static int widen_files(struct sandbox *sandbox, struct policy *next, const struct rule *rule,
                       const char *program, struct error *err)
{
    __attribute__((cleanup(plan_free))) struct plan old = {0};
    __attribute__((cleanup(plan_free))) struct plan new = {0};
    __attribute__((cleanup(plan_free))) struct plan added = {0};
    char *store = steal(next->layout.store);
    layout_free(&next->layout);
    next->layout.store = store;
    if (own_home_prepare(next, program, err) < 0 || plan_make(sandbox->policy, &old, err) < 0 ||
        plan_make(next, &new, err) < 0)
        return -1;
    checker_protect_unseen_links(next);
    if (rule->key == KEY_ALLOW_WRITE && refuse_protected(next, rule, err) < 0)
        return -1;
    /* A file that the launcher withholds has a cover that no plan knows of. */
    if (rule->key == KEY_ALLOW_READ && secret_files_governs(sandbox->policy, rule->real) &&
        !secret_files_governs(next, rule->real) &&
        !policy_covers(next, KEY_SECRET_FILE, rule->real))
        add_step(&added, (struct step){STEP_UNCOVERED, .path = rule->real});
    const char *in_the_way =
        old.root_closed != new.root_closed || old.root_writable != new.root_writable
            ? "/"
            : list_new_steps(&old, &new, &added);
    if (in_the_way) {
        autofree char *cause =
            xasprintf("%s is shown or hidden on its own; a narrower path may work", in_the_way);
        return needs_restart(rule, cause, err);
    }
    /* Until the guard has the rule too, it refuses to write in what has been mounted. */
    autobuf struct buf mounts = {0};
    autobuf struct buf rules = {0};
    plan_codec(&(struct codec){.out = &mounts}, &added);
    policy_write(&rules, next, FOR_INSIDE);
    return order(sandbox, MSG_MOUNT, &mounts, -1, err) < 0
               ? -1
               : order(sandbox, MSG_WIDEN, &rules, -1, err);
}

int widen_publish(struct sandbox *sandbox, uint16_t host_port, uint16_t port, struct error *err)
{
    autoclose int listener = sandbox_listen_for(host_port, err);
    const struct buf body = {.data = (char *)&port, .len = sizeof port};
    return listener < 0 ? -1 : order(sandbox, MSG_PUBLISH, &body, listener, err);
}

int widen_sandbox(struct sandbox *sandbox, struct policy *next, const struct rule *rule,
                  const char *program, struct error *err)
{
    bool is_path = key_type(rule->key) == TYPE_PATH;
    if (policy_lists(sandbox->policy, rule->key, rule->text) && !is_path)
        return 0;
    if (rule->key != KEY_ALLOW_HOST && rule->key != KEY_ALLOW_HOST_PORT && !has_native_guard(next))
        return needs_restart(rule, "only the native and landlock boundaries can, with the guard",
                             err);
    if (rule->key == KEY_ALLOW_HOST && !policy_is_guarded(next) &&
        !guard_start_redirects(sandbox->policy))
        return needs_restart(rule, "it has no guard and began with no network", err);
    if (is_path && widen_files(sandbox, next, rule, program, err) < 0)
        return -1;
    if (rule->key == KEY_PUBLISH &&
        widen_publish(sandbox, (uint16_t)rule->number, rule_inner_port(rule), err) < 0)
        return -1;
    if (sandbox_set_policy(sandbox, next, err) < 0)
        return -1;
    if (has_native_guard(next))
        sandbox_settle(sandbox);
    return 0;
}
