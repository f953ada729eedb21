#include "host/limits/delegate.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/cgroup/cgroup.h"

#include <fcntl.h>

enum {
    MOST_BYTES = 1 << 20,
    SCOPE_WAIT_MS = 5000,
    SCOPE_PAUSE_US = 1000,
};

static int write_in(const char *directory, const char *file, const char *text, struct error *err)
{
    autofree char *path = path_join(directory, file);
    return write_control(AT_FDCWD, path, text, err);
}

/* A file that cannot be read has none. */
static struct strv read_words(const char *directory, const char *file)
{
    autofree char *path = path_join(directory, file);
    autobuf struct buf text = {0};
    struct strv words = {0};
    if (read_file(AT_FDCWD, path, MOST_BYTES, &text, &(struct error){0}) == 0)
        strv_split(&words, buf_text(&text), " \n");
    return words;
}

static const char *first_missing(const struct strv *listed, const struct strv *controllers)
{
    for_each_string (controller, controllers)
        if (!strv_contains(listed, *controller))
            return *controller;
    return NULL;
}

/* Returns 1 if the current cgroup serves, 0 with the reason in `err` if it cannot, or -1. */
static int use_current(const struct strv *controllers, struct delegation *delegation,
                       struct error *err)
{
    free(delegation->parent);
    const char *parent = delegation->parent = cgroup_current(NULL);
    if (!parent)
        return fail(err, "no cgroup filesystem has the %s controller", controllers->items[0]);
    autostrv struct strv offered = read_words(parent, "cgroup.controllers");
    const char *missing = first_missing(&offered, controllers);
    if (missing) {
        error_set(err, 0, "the cgroup %s lacks the %s controller", parent, missing);
        return 0;
    }
    if (access(parent, W_OK) < 0) {
        error_set(err, errno, "the cgroup %s is not delegated to this user", parent);
        return 0;
    }
    autostrv struct strv passed_on = read_words(parent, "cgroup.subtree_control");
    if (!first_missing(&passed_on, controllers))
        return 1;
    autostrv struct strv processes = read_words(parent, "cgroup.procs");
    if (processes.count != 1) {
        error_set(err, 0, "the cgroup %s holds other processes", parent);
        return 0;
    }
    delegation->leaf = path_join(parent, "bawn-launcher");
    if (make_directories(delegation->leaf, 0755, err) < 0 ||
        write_in(delegation->leaf, "cgroup.procs", "0", err) < 0)
        return -1;
    for_each_string (controller, controllers) {
        autofree char *request = xasprintf("+%s", *controller);
        if (strv_contains(&passed_on, *controller))
            continue;
        if (write_in(parent, "cgroup.subtree_control", request, err) < 0)
            return -1;
        strv_add(&delegation->enabled, *controller);
    }
    return 1;
}

/* Returns whether systemd has moved this process into a new scope, which it removes once empty. */
static bool enter_scope(void)
{
    autofree char *busctl = child_find("busctl");
    if (!busctl || access("/run/systemd/system", F_OK) < 0)
        return false;
    autofree char *unit = xasprintf("bawn-%d-%jd.scope", getpid(), (intmax_t)now_ms());
    autofree char *line = xasprintf(
        "%s %s --timeout=5 --allow-interactive-authorization=no call org.freedesktop.systemd1 "
        "/org/freedesktop/systemd1 org.freedesktop.systemd1.Manager StartTransientUnit "
        "ssa(sv)a(sa(sv)) %s fail 3 PIDs au 1 %d Delegate b true CollectMode s inactive-or-failed "
        "0",
        busctl, geteuid() == 0 ? "--system" : "--user", unit, getpid());
    autostrv struct strv argv = {0};
    strv_split(&argv, line, " ");
    struct error ignored;
    pid_t child =
        child_start(&(struct child){argv.items, environ, {-1, -1, -1}, .fd_count = 3}, &ignored);
    if (child < 0 || child_wait(child, -1) != 0)
        return false;
    /* The call only queues a job. */
    for (int64_t deadline = now_ms() + SCOPE_WAIT_MS; now_ms() < deadline;) {
        autofree char *current = cgroup_current(NULL);
        if (current && streq(path_name(current), unit))
            return true;
        (void)usleep(SCOPE_PAUSE_US);
    }
    return false;
}

int delegation_acquire(const struct strv *controllers, struct delegation *delegation,
                       struct error *err)
{
    int usable = use_current(controllers, delegation, err);
    if (usable == 0 && !enter_scope()) {
        error_prefix(err, "systemd gave no scope");
        return fail_with_fix(err,
                             "log in so that `systemctl --user` works, or start bawn alone in "
                             "a delegated cgroup; in a container, set the limit on it instead");
    }
    if (usable == 0)
        usable = use_current(controllers, delegation, err);
    if (usable == 0)
        return fail_with_fix(err, "have root add it to Delegate= with `systemctl edit "
                                  "user@.service`, then log in again");
    return usable < 0 ? -1 : 0;
}

void delegation_restore(const struct delegation *delegation)
{
    if (!delegation->leaf)
        return;
    struct error ignored;
    for_each_string (controller, &delegation->enabled) {
        autofree char *request = xasprintf("-%s", *controller);
        if (write_in(delegation->parent, "cgroup.subtree_control", request, &ignored) < 0)
            return;
    }
    autostrv struct strv processes = read_words(delegation->leaf, "cgroup.procs");
    for_each_string (process, &processes)
        if (write_in(delegation->parent, "cgroup.procs", *process, &ignored) < 0 &&
            ignored.code != ESRCH)
            return;
    cgroup_remove(&(struct cgroup){.path = delegation->leaf});
}

void delegation_free(struct delegation *delegation)
{
    free(steal(delegation->parent));
    free(steal(delegation->leaf));
    strv_free(&delegation->enabled);
}
