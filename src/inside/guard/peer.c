#include "inside/guard/peer.h"

#include "inside/guard/place.h"
#include "inside/guard/unseen.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/confine/landlock.h"

enum {
    MOST_TABLE_BYTES = 16 << 20,
};

void peer_free(struct peer *peer)
{
    close_fd(&peer->file);
}

int peer_read(const struct call *call, uint64_t address, int len, struct peer *peer)
{
    if (len < 0 || (size_t)len > sizeof peer->address)
        return -EINVAL;
    memset(&peer->address, 0, sizeof peer->address);
    peer->len = (socklen_t)len;
    return caller_fetch(call, address, &peer->address, peer->len);
}

static bool is_unix(const struct peer *peer)
{
    return peer->address.any.sa_family == AF_UNIX && peer->len > PATH_AT &&
           peer->len <= sizeof peer->address.local;
}

const char *peer_path(const struct peer *peer)
{
    /* A path may fill sun_path, and then ends in the storage after it. */
    const char *path = (const char *)&peer->address + PATH_AT;
    return is_unix(peer) && path[0] ? path : NULL;
}

bool peer_is_abstract(const struct peer *peer)
{
    return is_unix(peer) && !peer_path(peer);
}

bool peer_kernel_guards(const struct call *call)
{
    return call->guard->abi >= LANDLOCK_ABI_UNIX;
}

/* `table` is a file of /proc/net, which threads share. */
static void read_table(int table, struct buf *text)
{
    const size_t piece = 1 << 16;
    for (ssize_t got = 1; got > 0 && text->len < MOST_TABLE_BYTES;) {
        got = pread(table, buf_reserve(text, piece), piece, (off_t)text->len);
        buf_commit(text, got > 0 ? (size_t)got : 0);
    }
}

static bool table_lists(int table, const char *name)
{
    autobuf struct buf text = {0};
    read_table(table, &text);
    autofree char *ending = xasprintf(" %s\n", name);
    return strstr(buf_text(&text), ending) != NULL;
}

/* As rules and /proc spell it. */
struct abstract_name {
    char text[sizeof(struct sockaddr_un)];
};

static struct abstract_name abstract_name(const struct peer *peer)
{
    struct abstract_name name = {""};
    for (size_t i = 0; i < peer->len - PATH_AT; i++)
        name.text[i] =
            (char)(peer->address.local.sun_path[i] ? peer->address.local.sun_path[i] : '@');
    return name;
}

bool peer_is_listed(const struct call *call, const struct peer *peer)
{
    struct verdict verdict = verdict_socket(call->guard->config.policy, abstract_name(peer).text);
    return verdict_allows(&verdict) && verdict.rule->key == KEY_ALLOW_SOCKET &&
           !starts_with(abstract_name(peer).text, RUN_SOCKET_PREFIX);
}

/* This refuses nothing. It only says why a name is out of reach, if the host has it. */
static void explain_abstract(struct call *call, const struct peer *peer)
{
    struct guard *guard = call->guard;
    if (guard->config.host_sockets <= 0)
        return;
    struct abstract_name spelled = abstract_name(peer);
    const char *name = spelled.text;
    struct verdict verdict = verdict_socket(guard->config.policy, name);
    if (verdict_allows(&verdict))
        return;
    autoclose int inside = openat(guard->proc, "self/net/unix", O_RDONLY | O_CLOEXEC);
    if (inside >= 0 && (guard->config.view || !table_lists(inside, name)) &&
        table_lists(guard->config.host_sockets, name))
        guard_report(guard, "socket", name, &verdict);
}

uint16_t peer_loopback_port(const struct peer *peer)
{
    if (!is_inet(peer->address.any.sa_family))
        return 0;
    struct host host;
    uint16_t port = 0;
    host_from_sockaddr(&peer->address.any, &host, &port);
    return streq_any(host.text, "127.0.0.1", "::1") ? port : 0;
}

/* On every address or on loopback. The kernel prints an address as words in its own byte order. */
static bool host_listens(int table, bool six, uint16_t port)
{
    autobuf struct buf text = {0};
    read_table(table, &text);
    const char *zeros = six ? "000000000000000000000000" : "";
    const uint32_t last_words[] = {0, htonl(six ? 1 : INADDR_LOOPBACK)};
    for (size_t i = 0; i < ARRAY_LEN(last_words); i++) {
        autofree char *entry =
            xasprintf(" %s%08X:%04X %s00000000:0000 0A ", zeros, last_words[i], port, zeros);
        if (strstr(buf_text(&text), entry))
            return true;
    }
    return false;
}

void peer_explain_port(struct call *call, uint16_t port)
{
    const struct guard_config *config = &call->guard->config;
    struct verdict verdict = verdict_host_port(config->policy, port);
    autofree char *target = xasprintf("localhost:%u", port);
    for (int six = 0; six < 2 && !verdict_allows(&verdict); six++) {
        if (config->host_ports[six] > 0 && host_listens(config->host_ports[six], six, port))
            guard_report(call->guard, "connect", target, &verdict);
    }
}

/* Programs remove a stale socket file when they are told ECONNREFUSED. Connecting a datagram socket
 * tells whether anything is bound there, and no server notices it. */
static bool is_stale(const struct peer *peer)
{
    autoclose int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && connect(probe, &peer->address.any, peer->len) < 0 && errno == ECONNREFUSED;
}

static void explain_missing(struct call *call, const struct call_path *path)
{
    autofree char *spelled = unseen_spelling(call, path);
    autofree char *real = spelled ? real_path(spelled) : NULL;
    const struct policy *policy = call->guard->config.policy;
    if (!real || layout_shows_host(&policy->layout, real))
        return;
    struct verdict verdict = verdict_socket(policy, real);
    if (!verdict_allows(&verdict))
        guard_report(call->guard, "socket", real, &verdict);
}

int peer_admit(struct call *call, struct peer *peer)
{
    struct call_path path = {.directory = AT_FDCWD, .text = peer_path(peer)};
    if (peer_is_abstract(peer))
        explain_abstract(call, peer);
    if (!path.text)
        return 0;
    autoplace struct place place = PLACE_INIT;
    int result = place_of_path(call, &path, true, &place);
    call_unlock(call);
    if (result == -ENOENT || (result == 0 && place.object < 0))
        explain_missing(call, &path);
    if (result < 0 || place.object < 0)
        return result < 0 ? result : -ENOENT;
    peer->file = steal_fd(&place.object);
    peer->len = unix_address(fd_path(peer->file).text, &peer->address.local);
    if (!S_ISSOCK(place.status.stx_mode))
        return -ECONNREFUSED;
    if (bound_contains(&call->guard->bound, peer->file))
        return 0;
    struct verdict verdict = verdict_socket(call->guard->config.policy, place.path);
    if (verdict_allows(&verdict) && place.mount == MOUNT_TREE)
        return 1;
    if (is_stale(peer))
        return -ECONNREFUSED;
    if (!verdict_allows(&verdict))
        guard_report(call->guard, "socket", place.path, &verdict);
    return -EACCES;
}
