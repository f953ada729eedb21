#include "host/boundary/engine_runner.h"

#include "lib/base/child.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/confine/descriptors.h"
#include "lib/protocol/msg.h"

#include <ftw.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    ENGINE_FAILED = 125,
    EMPTY_ARCHIVE_BYTES = 1024,
    GRACE_MS = 2000,
    ENGINE_PATIENCE_MS = 30000,
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    (void)remove(path);
    return 0;
}

void engine_runner_remove_scratch(const char *scratch)
{
    (void)nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Returns whether the engine succeeded. */
static bool order(const struct engine_runner *engine_runner, const char *words, const char *last,
                  int input)
{
    autostrv struct strv argv = {0};
    strv_add(&argv, engine_runner->engine->program);
    strv_split(&argv, words, " ");
    strv_add(&argv, last);
    struct error err;
    pid_t child =
        child_start(&(struct child){argv.items, environ, {input, -1, -1}, .fd_count = 3}, &err);
    return child > 0 && child_wait(child, ENGINE_PATIENCE_MS) == 0;
}

static bool import_empty_image(const struct engine_runner *engine_runner)
{
    autoclose int archive = memfd_create("bawn-image", MFD_CLOEXEC);
    return !order(engine_runner, "image inspect", EMPTY_IMAGE, -1) &&
           ftruncate(archive, EMPTY_ARCHIVE_BYTES) == 0 &&
           order(engine_runner, "import -", EMPTY_IMAGE, archive);
}

/* A volume that is missing would be made empty, and what the command wrote would be lost. */
static bool set_volumes(const struct engine_runner *engine_runner, bool wanted)
{
    for (size_t i = 0; i < engine_runner->shares->count; i++) {
        autofree char *name = engine_named_volume(engine_runner->engine, engine_runner->shares, i,
                                                  engine_runner->scratch);
        if (!name)
            continue;
        autofree char *create = xasprintf("volume create --opt=type=overlay --opt=device=overlay "
                                          "--opt=o=%s",
                                          engine_runner->shares->list[i].source);
        if (!order(engine_runner, wanted ? create : "volume rm --force", name, -1) && wanted) {
            (void)dprintf(engine_runner->log, "cannot create a volume for the stage\n");
            return false;
        }
    }
    return true;
}

/* Returns the engine's wait status. A guest ends by itself once its supervisor is gone. */
static int run_engine(const struct engine_runner *engine_runner, int stop_socket)
{
    struct error err;
    struct child engine = {engine_runner->argv,
                           environ,
                           {engine_runner->standard, engine_runner->standard, engine_runner->log},
                           .fd_count = 3};
    pid_t child = child_start(&engine, &err);
    if (child < 0) {
        (void)dprintf(engine_runner->log, "%s\n", err.text);
        return 0;
    }
    autoclose int process = (int)syscall(SYS_pidfd_open, child, 0);
    struct pollfd polled[] = {{.fd = process, .events = POLLIN},
                              {.fd = stop_socket, .events = POLLIN}};
    (void)TEMP_FAILURE_RETRY(poll(polled, ARRAY_LEN(polled), -1));
    const char *name = path_name(engine_runner->scratch);
    bool late = TEMP_FAILURE_RETRY(poll(polled, 1, GRACE_MS)) <= 0;
    if (late)
        (void)order(engine_runner, "rm --force --volumes", name, -1);
    int status = child_wait(child, ENGINE_PATIENCE_MS);
    if (status != 0)
        (void)order(engine_runner, "rm --force --volumes", name, -1);
    return status;
}

static _Noreturn void keep(const struct engine_runner *engine_runner, int stop_socket)
{
    struct error err;
    int kept[] = {stop_socket, engine_runner->standard, engine_runner->log, engine_runner->control};
    (void)setsid();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        descriptor_release(fd);
    /* Asking docker for the image first would slow every start. */
    if (descriptors_keep(kept, ARRAY_LEN(kept), &err) == 0 && set_volumes(engine_runner, true) &&
        run_engine(engine_runner, stop_socket) == W_EXITCODE(ENGINE_FAILED, 0) &&
        engine_runner->needs_empty_image && import_empty_image(engine_runner) &&
        lseek(engine_runner->log, 0, SEEK_SET) == 0)
        (void)run_engine(engine_runner, stop_socket);
    (void)set_volumes(engine_runner, false);
    engine_runner_remove_scratch(engine_runner->scratch);
    _exit(0);
}

pid_t engine_runner_start(const struct engine_runner *engine_runner, int *stop_socket,
                          struct error *err)
{
    pid_t child = msg_fork(stop_socket);
    if (child == 0)
        keep(engine_runner, *stop_socket);
    return child < 0 ? fail_errno(err, "cannot start a process") : child;
}
