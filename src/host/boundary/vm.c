#include "host/boundary/vm.h"

#include "host/boundary/program.h"
#include "host/boundary/supervisor.h"
#include "host/boundary/view.h"
#include "host/vm/machine.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <sys/mount.h>
#include <sys/syscall.h>

enum {
    PATIENCE_MS = 20000,
    MOST_CONSOLE_BYTES = 256 << 10,
};

struct holder {
    struct view view;
    struct machine machine;
    int log;
};

/* The guest mounts its own over these, but can still reach the host's, which are memory too. */
static int hand_over_private(struct holder *holder, struct error *err)
{
    static const char *const private[] = VM_PRIVATE_DIRECTORIES;
    struct vm_settings *settings = &holder->machine.settings;
    const struct plan *plan = holder->view.launch->plan;
    autofree char *size = xasprintf("size=%" PRIu64, settings->memory_bytes);
    bool capped = !settings->memory_bytes ||
                  (settings->tmp_bytes && settings->tmp_bytes < settings->memory_bytes);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->kind != STEP_PRIVATE)
            continue;
        for (size_t i = 0; i < VM_PRIVATE_COUNT; i++)
            settings->is_private[i] |= streq(step->path, private[i]);
        if (!capped && mount(NULL, step->path, NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV, size) < 0)
            return fail_errno(err, "cannot limit the size of %s", step->path);
    }
    return 0;
}

/* After a panic, the last lines of the console are only the stack. */
static bool blame_panic(int log, struct error *err)
{
    autofree char *console = xcalloc(MOST_CONSOLE_BYTES + 1, 1);
    const char *panic =
        pread(log, console, MOST_CONSOLE_BYTES, 0) > 0 ? strstr(console, "Kernel panic") : NULL;
    if (!panic)
        return false;
    autobuf struct buf text = {0};
    buf_printf(&text, "%s: ", err->text);
    text_escape(&text, panic, strcspn(panic, "\r\n"));
    error_set(err, 0, "%s", text.data);
    return true;
}

static _Noreturn void give_up(const struct holder *holder, struct error *err)
{
    if (!blame_panic(holder->log, err))
        program_blame(holder->log, err);
    supervisor_fail(holder->view.launch, err);
}

/* The guest would go on saying that it is alive, while its command waits for a file for ever. */
static void server_ended(void *owner, short happened)
{
    (void)happened;
    struct error err = {0};
    error_set(&err, 0, "the virtual machine or its file server ended before the command did");
    give_up(owner, &err);
}

static int serve(struct holder *holder, struct error *err)
{
    struct view *view = &holder->view;
    if (hand_over_private(holder, err) < 0 || machine_boot(&holder->machine, holder->log, err) < 0)
        return -1;
    autoclose int process = (int)syscall(SYS_pidfd_open, holder->machine.server_pid, 0);
    if (process < 0)
        return fail_errno(err, "cannot watch the file server");
    struct watch server = {process, POLLIN, 0, server_ended, holder};
    loop_add(&view->loop, &server);
    /* The guard makes a refusal reach the command at once. It is the stage that holds the rules
     * against the guest's kernel. */
    struct supervision supervision = {.launch = view->launch,
                                      .covers = view->covers,
                                      .environment = view->provisions.environment.items,
                                      .kind = {.network = GUEST_NETWORK_GIVEN,
                                               .guarded = true,
                                               .checks_limits = true,
                                               .caches_writes = true,
                                               .shifts = true,
                                               .uid = view->provisions.uid,
                                               .gid = view->provisions.gid},
                                      .loop = &view->loop,
                                      .channel = holder->machine.channel,
                                      .patience_ms = PATIENCE_MS};
    int result = supervise(&supervision, err);
    loop_remove(&view->loop, &server);
    return result;
}

pid_t vm_start(const struct launch *launch, struct error *err)
{
    struct holder holder = {.log = -1};
    pid_t child = machine_gather(launch->policy, &holder.machine, err) < 0
                      ? -1
                      : view_fork(launch, holder.machine.fds, MACHINE_FDS, &holder.view, err);
    if (child != 0) {
        machine_free(&holder.machine);
        return child;
    }
    holder.log = program_open_log(err);
    if (holder.log < 0 || serve(&holder, err) < 0)
        give_up(&holder, err);
    _exit(0);
}
