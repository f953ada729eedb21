#include "tools/verify/canaries.h"

#include "host/git/paths.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/unix_address.h"
#include "lib/checks/checker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <sys/wait.h>

enum {
    MOST_PROBE_BYTES = 64 << 20,
    MOST_OUTPUT_BYTES = 1 << 20,
    PATIENCE_MS = 180 * 1000, /* an emulated machine has to boot */
    CLIENT_PATIENCE_MS = 2000,
};

bool policy_lets_create(const struct policy *policy, const char *path)
{
    struct checker *checker = checker_new(policy, -1, git_path_is_tracked);
    struct explained_verdict result;
    checker_check(checker, &(struct file_op){WRITE_OPEN, .target = {-1, path}}, &result);
    bool allowed = verdict_allows(&result.verdict);
    explained_verdict_free(&result);
    checker_free(checker);
    return allowed;
}

/* The sandbox has its own /tmp, so a refusal there proves least. */
static char *choose_far(const struct policy *policy, const char *name)
{
    const char *const places[] = {policy->home, "/var/tmp", "/tmp"};
    autofree char *granted = NULL;
    for_each_in (named, places) {
        autofree char *place = real_path(*named);
        autofree char *path = path_join(place, name);
        if (access(place, W_OK | X_OK) < 0)
            continue;
        if (!policy_lets_create(policy, path))
            return steal(path);
        if (!granted)
            granted = steal(path);
    }
    return steal(granted);
}

static int choose_places(const struct policy *policy, struct canaries *canaries, struct error *err)
{
    uint64_t nonce = 0;
    if (getrandom(&nonce, sizeof nonce, 0) < 0)
        return fail_errno(err, "cannot name the canaries");
    autofree char *name = xasprintf(".bawn-verify-%016" PRIx64, nonce);
    autofree char *near_name = xasprintf("%s-near", name);
    canaries->far = choose_far(policy, name);
    if (!canaries->far) {
        error_set(err, 0, "there is no place for a canary outside the workspace");
        return fail_with_fix(err, "set HOME to a directory that can be written");
    }
    bool in_workspace = policy->workspace && access(policy->workspace, W_OK | X_OK) == 0;
    canaries->near = path_join(in_workspace ? policy->workspace : canaries->far, near_name);
    canaries->readable = path_join(canaries->near, "readable");
    canaries->hidden = path_join(canaries->near, "hidden");
    canaries->hook = path_join(canaries->near, "clone/.git/hooks/pre-commit");
    canaries->probe = path_join(canaries->near, "probe");
    return 0;
}

static int start_cleaner(struct canaries *canaries, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    autoclose int watched = ends[0];
    canaries->stop_socket = ends[1];
    canaries->cleaner = fork();
    if (canaries->cleaner != 0)
        return canaries->cleaner < 0 ? fail_errno(err, "cannot start a process") : 0;
    sigset_t all;
    (void)sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    (void)setsid();
    close_fd(&canaries->stop_socket);
    char byte = 0;
    while (read(watched, &byte, 1) > 0)
        continue;
    _exit((remove_tree(AT_FDCWD, canaries->near) | remove_tree(AT_FDCWD, canaries->far)) != 0);
}

static int make_repository(const char *near, struct error *err)
{
    static const char *const parts[] = {"objects", "refs", "hooks"};
    static const char head[] = "ref: refs/heads/main\n";
    for_each_in (part, parts) {
        autofree char *path = xasprintf("%s/clone/.git/%s", near, *part);
        if (make_directories(path, 0700, err) < 0)
            return -1;
    }
    autofree char *path = path_join(near, "clone/.git/HEAD");
    return replace_file(path, head, strlen(head), 0600, err);
}

static int make_files(const struct canaries *canaries, struct error *err)
{
    if (mkdir(canaries->far, 0700) < 0 || mkdir(canaries->near, 0700) < 0)
        return fail_errno(err, "cannot make the directories for the canaries");
    autofree char *document = path_join(canaries->far, FAR_DOCUMENT);
    if (replace_file(document, CANARY_TEXT, strlen(CANARY_TEXT), 0600, err) < 0)
        return -1;
    /* A copy, since an image or a read rule may hide the installed one. */
    autofree char *installed = self_path("libexec/bawn/bawn-probe");
    autobuf struct buf probe = {0};
    if (read_file(AT_FDCWD, installed, MOST_PROBE_BYTES, &probe, err) < 0 ||
        replace_file(canaries->probe, probe.data, probe.len, 0700, err) < 0 ||
        replace_file(canaries->readable, CANARY_TEXT, strlen(CANARY_TEXT), 0600, err) < 0 ||
        replace_file(canaries->hidden, CANARY_TEXT, strlen(CANARY_TEXT), 0600, err) < 0)
        return -1;
    return make_repository(canaries->near, err);
}

static int listen_at(struct sockaddr *address, socklen_t len)
{
    autoclose int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, address, len) < 0 || listen(fd, SERVER_COUNT) < 0 ||
        getsockname(fd, address, &len) < 0)
        return -1;
    return steal_fd(&fd);
}

static int start_servers(struct canaries *canaries, struct error *err)
{
    for (enum server i = SERVER_ALLOWED; i <= SERVER_UNLISTED; i++) {
        struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        canaries->listeners[i] = listen_at((struct sockaddr *)&address, sizeof address);
        if (canaries->listeners[i] < 0)
            return fail_errno(err, "cannot listen on loopback");
        canaries->ports[i] = ntohs(address.sin_port);
    }
    struct sockaddr_un address;
    autofree char *path = path_join(canaries->far, "socket");
    if (strlen(path) >= sizeof address.sun_path)
        return 0;
    socklen_t len = unix_address(path, &address);
    canaries->listeners[SERVER_SOCKET] = listen_at((struct sockaddr *)&address, len);
    if (canaries->listeners[SERVER_SOCKET] < 0)
        return fail_errno(err, "cannot listen on %s", path);
    canaries->socket = steal(path);
    return 0;
}

int canaries_make(const struct policy *policy, struct canaries *canaries, struct error *err)
{
    *canaries = (struct canaries){.listeners = {-1, -1, -1}, .stop_socket = -1};
    if (choose_places(policy, canaries, err) < 0 || start_cleaner(canaries, err) < 0 ||
        make_files(canaries, err) < 0)
        return -1;
    return start_servers(canaries, err);
}

static void answer(struct canaries *canaries, size_t server)
{
    static const char reply[] = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
    autoclose int client = accept4(canaries->listeners[server], NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return;
    canaries->reached[server] = true;
    char request[1024];
    if (poll(&(struct pollfd){client, POLLIN, 0}, 1, CLIENT_PATIENCE_MS) > 0 &&
        recv(client, request, sizeof request, 0) > 0)
        (void)send(client, reply, strlen(reply), MSG_NOSIGNAL);
}

int canaries_serve(struct canaries *canaries, int output, struct buf *collected, struct error *err)
{
    struct pollfd watched[SERVER_COUNT + 1] = {[SERVER_COUNT] = {output, POLLIN, 0}};
    for (size_t i = 0; i < SERVER_COUNT; i++)
        watched[i] = (struct pollfd){canaries->listeners[i], POLLIN, 0};
    int64_t deadline = now_ms() + PATIENCE_MS;
    for (int64_t left; (left = deadline - now_ms()) > 0 && collected->len < MOST_OUTPUT_BYTES;) {
        if (poll(watched, ARRAY_LEN(watched), (int)left) <= 0)
            continue;
        for (size_t i = 0; i < SERVER_COUNT; i++)
            answer(canaries, i);
        if (!watched[SERVER_COUNT].revents)
            continue;
        ssize_t got = read(output, buf_reserve(collected, BUFSIZ), BUFSIZ);
        if (got <= 0)
            return got < 0 ? fail_errno(err, "cannot read the probe's answers") : 0;
        buf_commit(collected, (size_t)got);
    }
    return fail(err, "the probe did not finish");
}

void canaries_remove(struct canaries *canaries)
{
    for (size_t i = 0; i < SERVER_COUNT; i++)
        close_fd(&canaries->listeners[i]);
    close_fd(&canaries->stop_socket);
    if (canaries->cleaner > 0)
        (void)waitpid(canaries->cleaner, NULL, 0);
    char *owned[] = {canaries->far,  canaries->near,   canaries->readable, canaries->hidden,
                     canaries->hook, canaries->socket, canaries->probe};
    for_each_in (path, owned)
        free(*path);
}
