#include "host/sandbox/guard_start.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/landlock.h"
#include "lib/confine/readiness.h"

#include <fcntl.h>

int inherited_add(struct inherited *inherited, int fd)
{
    inherited->list = array_grow(inherited->list, inherited->count, sizeof *inherited->list);
    inherited->list[inherited->count++] = fd;
    return fd;
}

void inherited_free(struct inherited *inherited)
{
    for (size_t i = 0; i < (inherited->borrowed ? inherited->borrowed : inherited->count); i++)
        close_fd(&inherited->list[i]);
    free(inherited->list);
}

bool guard_start_redirects(const struct policy *policy)
{
    static const enum key keys[] = {KEY_ALLOW_HOST, KEY_REQUEST_ALLOW_READ, KEY_REQUEST_ALLOW_WRITE,
                                    KEY_ASK};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        if (policy->lists[keys[i]].count > 0)
            return !policy_is_guarded(policy);
    }
    return false;
}

static int open_table(struct inherited *inherited, const char *path)
{
    int fd = inherited_add(inherited, open(path, O_RDONLY | O_CLOEXEC));
    return fd < 0 ? 0 : fd;
}

int guard_start_prepare(const struct launch *launch, int orders, struct inherited *inherited,
                        struct error *err)
{
    /* Opened out here: a mount that has a file open for writing cannot be made read-only. */
    int interlock =
        policy_is_guarded(launch->policy) ? inherited_add(inherited, guard_open_interlock(err)) : 0;
    if (interlock < 0)
        return -1;
    const struct rule_list *ports = &launch->policy->lists[KEY_PUBLISH];
    autofree struct published *published = xcalloc(ports->count, sizeof *published);
    for (size_t i = 0; i < ports->count; i++)
        published[i] = (struct published){launch->published[i], rule_inner_port(&ports->rules[i])};
    struct start start = {.head = {.setting = launch->setting,
                                   .descriptors = {orders, launch->control, launch->channel,
                                                   launch->streams, interlock},
                                   .landlock_abi = landlock_abi(),
                                   .watch_reads = launch->watch_reads,
                                   .proxy_ports = launch->proxy_ports,
                                   .shares_processes = launch->plan->shares_processes,
                                   .redirected = guard_start_redirects(launch->policy)},
                          .published = published,
                          .published_count = ports->count,
                          .argv = launch->argv};
    if (launch->plan->scratch)
        start.plan = *launch->plan;
    start.head.descriptors.host_sockets = open_table(inherited, "/proc/net/unix");
    start.head.descriptors.host_ports[0] = open_table(inherited, "/proc/net/tcp");
    start.head.descriptors.host_ports[1] = open_table(inherited, "/proc/net/tcp6");
    autobuf struct buf bytes = {0};
    start_write(&bytes, &start, launch->policy);
    int file = inherited_add(inherited, memory_file("start", bytes.data, bytes.len));
    if (file < 0)
        return fail_errno(err, "cannot write the guard's start");
    inherited->borrowed = inherited->count;
    const int sockets[] = {launch->control, launch->channel, launch->streams};
    for (size_t i = 0; i < ARRAY_LEN(sockets); i++)
        inherited_add(inherited, sockets[i]);
    for (size_t i = 0; i < ports->count; i++)
        inherited_add(inherited, launch->published[i]);
    return file;
}

int guard_start_enter(const struct launch *launch, const struct inherited *inherited,
                      struct error *err)
{
    /* Each grant and each watched directory takes a descriptor. The command gets the old limit. */
    struct rlimit files = launch->setting.open_files;
    files.rlim_cur = files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &files);
    sigset_t all;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    if (limits_enter(launch->limits, 0, err) < 0)
        return -1;
    return descriptors_pass(inherited->list, inherited->count, err);
}

int guard_start_exec(const char *program, int file, struct error *err)
{
    autofree char *name = xstrdup(path_name(program));
    autofree char *number = xasprintf("%d", file);
    (void)execve(program, (char *[]){name, number, NULL}, (char *[]){NULL});
    error_set(err, errno, "cannot run %s", program);
    return err->code == ENOENT ? fail_with_fix(err, "install bawn again: a part is missing") : -1;
}
