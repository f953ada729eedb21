/* Where the host has name services beyond files and DNS, such as mDNS, its getent looks names up.
 * The gateway can start no program once it is confined, so a helper that it forks first does that.
 */
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"
#include "static/wrap.h"

#include <netdb.h>
#include <signal.h>
#include <sys/socket.h>

enum {
    MOST_BYTES = 1 << 16,
};

WRAP(getaddrinfo);

static int helper = -1;

static bool has_other_services(void)
{
    autobuf struct buf text = {0};
    buf_add_char(&text, '\n');
    const char *line = read_regular("/etc/nsswitch.conf", MOST_BYTES, &text)
                           ? strstr(text.data, "\nhosts:")
                           : NULL;
    autofree char *services = line ? xstrndup(line + 1, strcspn(line + 1, "#\n")) : xstrdup("");
    autostrv struct strv words = {0};
    strv_split(&words, services, ": \t");
    for (size_t i = 1; i < words.count; i++) {
        if (!streq_any(words.items[i], "files", "dns"))
            return true;
    }
    return false;
}

/* Each message is a name, with the socket for getent's output. */
static _Noreturn void serve(char *getent, int socket)
{
    (void)signal(SIGCHLD, SIG_IGN);
    for (struct msg msg = {0}; msg_receive(socket, &msg) > 0 && msg.fd_count == 1; msg_free(&msg)) {
        char *argv[] = {getent, (char[]){"--"}, (char[]){"ahosts"}, msg.body.data, NULL};
        (void)!child_start(&(struct child){argv, environ, {-1, msg.fds[0], -1}, .fd_count = 3},
                           &(struct error){0});
    }
    _exit(0);
}

__attribute__((constructor)) static void start_helper(void)
{
    autofree char *getent = has_other_services() ? child_find("getent") : NULL;
    if (!getent || msg_fork(&helper) != 0)
        return;
    if (dup2(helper, STDIN_FILENO) < 0 || close_range(STDOUT_FILENO, ~0U, 0) < 0)
        _exit(1);
    serve(getent, STDIN_FILENO);
}

int wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                     struct addrinfo **results)
{
    int ends[2];
    if (helper < 0 || (hints->ai_flags & AI_NUMERICHOST) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return real_getaddrinfo(name, service, hints, results);
    autoclose int output = ends[0];
    int sent = msg_send_fds(helper, MSG_STREAM, name, strlen(name), &ends[1], 1);
    close_fd(&ends[1]);
    autobuf struct buf text = {0};
    autostrv struct strv lines = {0};
    if (sent < 0 || read_all(output, MOST_BYTES, &text) < 0)
        return EAI_SYSTEM;
    strv_split(&lines, buf_text(&text), "\n");
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    *results = NULL;
    struct addrinfo **end = results;
    for_each_string (line, &lines) {
        (*line)[strcspn(*line, " \t")] = '\0';
        if (real_getaddrinfo(*line, service, &numeric, end) != 0)
            continue;
        while (*end)
            end = &(*end)->ai_next;
    }
    return *results ? 0 : EAI_NONAME;
}
