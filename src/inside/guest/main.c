/* bawn-guest [SOCKET]: PID 1 of a container, of gVisor or of a virtual machine. Its supervisor is
 * at the Unix socket, or else on standard input and output. */
#include "inside/guest/guest.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -1
                                                                                  : steal_fd(&fd);
}

int main(int argc, char **argv)
{
    /* It ends by killing every process that it may signal. */
    if (getpid() != 1) {
        (void)fputs("bawn-guest: only `bawn run --boundary` starts this program\n", stderr);
        return EXIT_BAWN;
    }
    int input = argc > 1 ? connect_to(argv[1]) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    int output = argc > 1 ? input : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (input < 0 || output < 0) {
        (void)fprintf(stderr, "bawn-guest: cannot reach the supervisor: %s\n", strerror(errno));
        return EXIT_BAWN;
    }
    guest_run(input, output);
}
