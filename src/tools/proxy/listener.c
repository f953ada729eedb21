#include "tools/proxy/listener.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/net/listen.h"
#include "lib/policy/loopback.h"

#include <netinet/in.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"

static bool is_stale(const struct sockaddr_un *name)
{
    struct stat status;
    autoclose int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return lstat(name->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(probe, (const struct sockaddr *)name, sizeof *name) < 0 && errno == ECONNREFUSED;
}

static int bind_path(const char *path, mode_t mode, struct listener *listener, struct error *err)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof name.sun_path)
        return fail(err, "a socket's path has 1 to %zu bytes", sizeof name.sun_path - 1);
    memcpy(name.sun_path, path, strlen(path));
    if (is_stale(&name))
        (void)unlink(path);
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* By the umask, so that the file never has wider rights. */
    mode_t usual = umask(~mode & ACCESSPERMS);
    int result = listener->fd < 0 ? -1 : bind(listener->fd, (struct sockaddr *)&name, sizeof name);
    (void)umask(usual);
    if (result < 0 || lstat(path, &listener->socket) < 0)
        return fail_errno(err, "cannot bind");
    listener->label = xstrdup(path);
    listener->is_local = true;
    return 0;
}

static int parse_address(const char *text, struct host *host, uint16_t *port, struct error *err)
{
    const char *colon = strrchr(text, ':');
    autofree char *name = colon ? xstrndup(text, (size_t)(colon - text)) : xstrdup("localhost");
    const char *address = streq(name, "localhost") ? "127.0.0.1" : name;
    uint64_t number = 0;
    if (!parse_uint(colon ? colon + 1 : text, UINT16_MAX, &number) ||
        (strchr(name, ':') && name[0] != '[') ||
        host_parse(address, strlen(address), host, err) < 0 || host->kind == HOST_NAME) {
        error_set(err, 0, "that is not an address and a port");
        return fail_with_fix(err, "write 3128, 0.0.0.0:3128, [::]:3128 or ./proxy.sock");
    }
    *port = (uint16_t)number;
    return 0;
}

static int bind_port(const char *text, struct listener *listener, struct error *err)
{
    struct host host;
    uint16_t port = 0;
    if (parse_address(text, &host, &port, err) < 0)
        return -1;
    struct sockaddr_storage address;
    socklen_t len = host_to_sockaddr(&host, port, &address);
    int on = 1;
    listener->fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener->fd < 0 ||
        setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(listener->fd, (struct sockaddr *)&address, len) < 0)
        return fail_errno(err, "cannot bind");
    listener->label = host_format(&host, listen_port(listener->fd));
    listener->is_local = host_is_loopback(&host);
    return 0;
}

int listener_open(const char *address, mode_t mode, struct listener *listener, struct error *err)
{
    *listener = (struct listener){.fd = -1};
    int result = 0;
    if (starts_with(address, UNIX_PREFIX))
        result = bind_path(address + strlen(UNIX_PREFIX), mode, listener, err);
    else if (strchr(address, '/') && !strstr(address, "://"))
        result = bind_path(address, mode, listener, err);
    else
        result = bind_port(address, listener, err);
    if (result == 0 && listen(listener->fd, SOMAXCONN) < 0)
        result = fail_errno(err, "cannot listen");
    return result < 0 ? fail_within(err, "%s", address) : 0;
}

int listener_adopt(int fd, struct listener *listener, struct error *err)
{
    int listens = 0;
    socklen_t len = sizeof listens;
    *listener = (struct listener){.fd = fd, .label = xasprintf("fd %d", fd)};
    if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &len) < 0 || !listens)
        return fail(err, "descriptor %d is not a listening socket", fd);
    return 0;
}

void listener_close(struct listener *listener)
{
    struct stat now;
    if (listener->socket.st_ino != 0 && listener->label && lstat(listener->label, &now) == 0 &&
        same_inode(&now, &listener->socket))
        (void)unlink(listener->label);
    close_fd(&listener->fd);
    free(steal(listener->label));
}
