#include "host/boundary/vm.h"

#include "host/boundary/view.h"
#include "host/vm/machine.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <sys/mount.h>
#include <sys/syscall.h>

enum {
    PATIENCE_MS = 20000,
};

/* The guest mounts its own over these, but can still reach the host's, which are memory too. */
static int hand_over_private(const struct plan *plan, struct vm_settings *settings,
                             struct error *err)
{
    static const char *const private[] = VM_PRIVATE_DIRECTORIES;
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

static _Noreturn void give_up(const struct supervision *supervision, struct error *err)
{
    autofree char *console = xcalloc(SUPERVISOR_LOG_BYTES + 1, 1);
    (void)!pread(supervision->log, console, SUPERVISOR_LOG_BYTES, 0);
    const char *panic = strstr(console, "Kernel panic");
    /* After a panic, the last lines of the console are only the stack. */
    if (panic) {
        autobuf struct buf text = {0};
        buf_printf(&text, "%s: ", err->text);
        text_escape(&text, panic, strcspn(panic, "\r\n"));
        error_set(err, 0, "%s", text.data);
    } else {
        supervisor_quote_log(supervision->log, err);
    }
    launch_fail(supervision->launch, err);
}

/* The guest would go on saying that it is alive, while its command waits for a file for ever. */
static void server_ended(void *owner, short happened)
{
    (void)happened;
    struct error err = {0};
    error_set(&err, 0, "the virtual machine or its file server ended before the command did");
    give_up(owner, &err);
}

static int serve(struct supervision *supervision, struct machine *machine, struct error *err)
{
    if (hand_over_private(supervision->launch->plan, &machine->settings, err) < 0 ||
        machine_boot(machine, supervision->log, err) < 0)
        return -1;
    autoclose int process = (int)syscall(SYS_pidfd_open, machine->server_pid, 0);
    if (process < 0)
        return fail_errno(err, "cannot watch the file server");
    struct watch server = {process, POLLIN, 0, server_ended, supervision};
    loop_add(&supervision->loop, &server);
    supervision->channel = machine->channel;
    /* The guard makes a refusal reach the command at once. It is the stage that holds the rules
     * against the guest's kernel. */
    supervision->kind = (struct guest_kind){
        .guarded = true, .checks_limits = true, .caches_writes = true, .shifts = true};
    return supervise(supervision, err);
}

pid_t vm_start(struct launch *launch, struct error *err)
{
    automachine struct machine machine;
    struct supervision supervision = {launch, .patience_ms = PATIENCE_MS};
    int gathered = machine_gather(launch->policy, &machine, err);
    for_each_in (fd, machine.fds)
        launch_inherit(launch, *fd);
    pid_t child = gathered < 0 ? -1 : view_fork(&supervision, err);
    if (child != 0)
        return child;
    if (serve(&supervision, &machine, err) < 0)
        give_up(&supervision, err);
    _exit(0);
}
