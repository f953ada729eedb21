#include "cli/pager.h"

#include "cli/cli.h"
#include "lib/base/child.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

pid_t pager_start(void)
{
    const char *command = getenv("BAWN_PAGER");
    if (!command)
        command = getenv("PAGER");
    if (!command)
        command = "if command -v less >/dev/null; then exec less; else exec cat; fi";
    int ends[2];
    if (!*command || !isatty(STDOUT_FILENO) || pipe2(ends, O_CLOEXEC) < 0)
        return 0;
    autoclose int reader = ends[0];
    autoclose int writer = ends[1];
    (void)fflush(stdout);
    pid_t pager = fork();
    if (pager == 0) {
        /* Quit if it fits on the screen, pass colours, and leave the text there. */
        if (setenv("LESS", "FRX", 0) == 0 && dup2(reader, STDIN_FILENO) >= 0)
            (void)execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(EXIT_CANNOT_RUN);
    }
    if (pager < 0)
        return 0;
    (void)dup2(writer, STDOUT_FILENO);
    /* The pager has the terminal: these are its business, and bawn must not leave before it. */
    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    return pager;
}

int pager_finish(pid_t pager)
{
    if (pager == 0)
        return cli_finish(0);
    (void)fflush(stdout);
    (void)close(STDOUT_FILENO);
    int ended = child_wait(pager, -1);
    if (WIFEXITED(ended) &&
        (WEXITSTATUS(ended) == EXIT_CANNOT_RUN || WEXITSTATUS(ended) == EXIT_NOT_FOUND))
        return cli_refuse("check BAWN_PAGER and PAGER, or pass --no-pager",
                          "the pager did not start");
    return 0;
}
