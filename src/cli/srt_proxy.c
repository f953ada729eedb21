#include "cli/srt_proxy.h"

#include "cli/cli.h"
#include "cli/options.h"
#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/loopback.h"
#include "lib/protocol/event.h"
#include "lib/protocol/stream.h"
#include "tools/proxy/listener.h"
#include "tools/proxy/proxy_runner.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

enum {
    EXIT_USAGE = 2,
    MOST_CA_BYTES = 1 << 20,
    MOST_TOKEN_BYTES = 16384,
    TOKEN_CHECK_MS = 250,
    PREFIX_BYTES = 4, /* the length before each of the decider's frames */
    PROTOCOL = 1,
};

enum descriptor {
    FD_LISTEN,
    FD_DECIDER,
    FD_FROM,
    FD_TO,
    FD_STOP_SOCKET,
    FD_CA,
    FD_END,
};

struct srt_proxy {
    const char *numbers[FD_END];
    int fds[FD_END];
    const char *address, *parent, *token_file;
    bool any_interface, plaintext, debug;
    struct strv stripped;
    json_t *hello; /* the decider's */
    struct listener listener;
    struct policy policy;
    json_t *parent_detail; /* the policy's */
    struct buf decider_fate;
    struct proxy_runner runner;
};

static void say(const char *what, const char *detail)
{
    autofree char *before = xasprintf("srt proxy: %s", what);
    cli_print(stderr, before, detail, "\n");
}

static void on_event(void *owner, const json_t *event)
{
    struct srt_proxy *proxy = owner;
    autofree char *reason = phrase_expand(event_text(event, "reason"));
    autofree char *line =
        xasprintf("%s %s (%s)", event_text(event, "outcome"), event_text(event, "target"), reason);
    if (streq(event_text(event, "kind"), "decider"))
        buf_add_text(&proxy->decider_fate, event_text(event, "reason"));
    else if (proxy->debug)
        say("", line);
}

static int check_parent(const struct srt_proxy *proxy, struct error *err)
{
    const char *url = proxy->parent ? proxy->parent : "";
    bool secure = starts_with(url, "https://");
    const char *rest = secure || starts_with(url, "http://") ? strchr(url, '/') + 2 : "";
    size_t len = strcspn(rest, "/@?#");
    struct host host;
    uint16_t port = 0;
    if ((rest[len] && !streq(rest + len, "/")) ||
        host_parse_with_port(rest, len, &host, &port, err) < 0)
        return fail(err, "--parent-proxy needs http://HOST:PORT or https://HOST:PORT");
    if (proxy->token_file && !secure && !host_is_loopback(&host))
        return fail(err, "--parent-proxy-token-file needs an https or loopback --parent-proxy");
    return proxy->fds[FD_CA] < 0 ? fail(err, "--parent-proxy needs --ca-fd") : 0;
}

static int check_usage(struct srt_proxy *proxy, struct error *err)
{
    for (size_t i = 0; i < FD_END; i++) {
        uint64_t number = 0;
        const char *text = proxy->numbers[i];
        if (text && (!parse_uint(text, INT_MAX, &number) || fcntl((int)number, F_GETFD) < 0))
            return fail(err, "%s is not an open descriptor", text);
        proxy->fds[i] = text ? (int)number : -1;
    }
    if (proxy->fds[FD_DECIDER] >= 0)
        proxy->fds[FD_FROM] = proxy->fds[FD_TO] = proxy->fds[FD_DECIDER];
    if (proxy->fds[FD_FROM] < 0 || proxy->fds[FD_TO] < 0)
        return fail(err, "a decider is required: --decider-fd, or --decider-in and --decider-out");
    if (proxy->fds[FD_LISTEN] < 0 && !proxy->address)
        return fail(err, "--listen-fd or --listen is required");
    if ((proxy->parent || proxy->token_file) && check_parent(proxy, err) < 0)
        return -1;
    if (proxy->fds[FD_LISTEN] >= 0)
        return listener_adopt(proxy->fds[FD_LISTEN], &proxy->listener, err);
    autofree char *address =
        xasprintf("%s%s", proxy->address[0] == ':' ? "0.0.0.0" : "", proxy->address);
    if (listener_open(address, S_IRUSR | S_IWUSR, &proxy->listener, err) < 0)
        return -1;
    if (!proxy->listener.is_local && !proxy->any_interface)
        return fail(err, "%s is not a loopback address; add --listen-any-interface", address);
    if (!proxy->listener.is_local)
        say("warning: other hosts can use this proxy without a token: ", address);
    return 0;
}

/* Reads `len` bytes, or fewer at the end, from a descriptor that may be non-blocking. The end of
 * the lifeline ends the wait. */
static int read_bytes(const struct srt_proxy *proxy, int fd, size_t len, struct buf *out,
                      struct error *err)
{
    int stop_socket = proxy->fds[FD_STOP_SOCKET];
    struct pollfd watched[] = {{.fd = fd, .events = POLLIN}, {.fd = stop_socket, .events = POLLIN}};
    while (len > 0) {
        char *room = buf_reserve(out, len);
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), -1)) < 0)
            return fail_errno(err, "cannot wait for descriptor %d", fd);
        if (watched[1].revents && read(stop_socket, room, len) <= 0)
            return fail(err, "the lifeline closed");
        if (!watched[0].revents)
            continue;
        ssize_t got = read(fd, room, len);
        if (got <= 0)
            return got < 0 ? fail_errno(err, "cannot read descriptor %d", fd) : 0;
        buf_commit(out, (size_t)got);
        len -= (size_t)got;
    }
    return 0;
}

static bool are_patterns(const json_t *list)
{
    for_each_json (item, list) {
        const char *text = json_string_value(item);
        struct host_pattern pattern;
        struct error ignored;
        if (!text || strchr(text, '/') || host_pattern_parse(text, &pattern, &ignored) < 0 ||
            pattern.kind == PATTERN_ANY)
            return false;
    }
    return json_is_array(list);
}

/* It reads nothing past the decider's hello: gateway/core/decider.h has the rest of the talk. */
static int exchange_hellos(struct srt_proxy *proxy, struct error *err)
{
    static const char hello[] = "\0\0\0\x17{\"t\":\"hello\",\"proto\":1}";
    if (write_all(proxy->fds[FD_TO], hello, sizeof hello - 1) < 0)
        return fail_errno(err, "cannot write to the decider");
    autobuf struct buf prefix = {0};
    autobuf struct buf frame = {0};
    uint32_t len = 0;
    if (read_bytes(proxy, proxy->fds[FD_FROM], PREFIX_BYTES, &prefix, err) < 0)
        return -1;
    struct cursor digits = cursor_over(prefix.data, prefix.len);
    if (!cursor_number(&digits, PREFIX_BYTES, &len))
        return fail(err, "the decider closed the stream");
    if (len <= DECIDER_MOST_FRAME && read_bytes(proxy, proxy->fds[FD_FROM], len, &frame, err) < 0)
        return -1;
    proxy->hello = json_loadb(buf_text(&frame), frame.len, JSON_REJECT_DUPLICATES, NULL);
    const char *type = NULL;
    json_int_t protocol = 0;
    json_t *allow = NULL;
    json_t *deny = NULL;
    if (json_unpack(proxy->hello, "{s:s, s:I, s:o, s:o !}", "t", &type, "proto", &protocol,
                    "allowedDomains", &allow, "deniedDomains", &deny) != 0 ||
        !streq(type, "hello") || protocol != PROTOCOL || !are_patterns(allow) ||
        !are_patterns(deny))
        return fail(err, "the decider sent a bad hello");
    return 0;
}

/* Returns the detail, which the policy then owns. */
static json_t *add_object(struct policy *policy, enum key key, json_t *detail)
{
    struct rule rule = {.key = key,
                        .origin = {LAYER_FLAG, NULL, "srt proxy"},
                        .text = xstrdup(key_place(key)),
                        .detail = detail};
    return policy_add(policy, &rule)->detail;
}

/* The host lists go through the settings so that an organisation's locks hold for them too. */
static int make_policy(struct srt_proxy *proxy, const struct buf *ca, struct error *err)
{
    struct settings_request request = {.base = BASE_SRT};
    for_each_json (pattern, json_object_get(proxy->hello, "allowedDomains"))
        settings_request_add(&request, KEY_ALLOW_HOST, json_string_value(pattern));
    for_each_json (pattern, json_object_get(proxy->hello, "deniedDomains"))
        settings_request_add(&request, KEY_DENY_HOST, json_string_value(pattern));
    for_each_string (name, &proxy->stripped)
        settings_request_add(&request, KEY_STRIP_RESPONSE_HEADER, *name);
    for (const char *const *range = settings_private_ranges; *range; range++)
        settings_request_add(&request, KEY_DENY_ADDRESS, *range);
    settings_request_add(&request, KEY_REFUSE_OPAQUE, "true");
    settings_request_add(&request, KEY_AMBIGUOUS_TARGET, "asSpelled");
    settings_request_add(&request, KEY_INSPECT, proxy->fds[FD_CA] >= 0 ? "true" : "false");
    int result = settings_load(&request, &proxy->policy, err);
    settings_request_free(&request);
    if (result < 0)
        return -1;
    if (proxy->fds[FD_CA] >= 0)
        (void)add_object(&proxy->policy, KEY_TLS_TERMINATE,
                         json_pack("{s:o}", "caPem", json_from_text(buf_text(ca))));
    const char *url = proxy->parent ? proxy->parent : "";
    proxy->parent_detail = add_object(&proxy->policy, KEY_PARENT_PROXY,
                                      json_pack("{s:s, s:s, s:s, s:b}", "http", url, "https", url,
                                                "noProxy", "", "always", true));
    return 0;
}

/* Returns whether the token has changed. A file that is missing or malformed means no token. */
static bool refresh_token(struct srt_proxy *proxy)
{
    autobuf struct buf token = {0};
    autoclose int fd = open(proxy->token_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read_all(fd, MOST_TOKEN_BYTES, &token) < 0)
        buf_free(&token);
    size_t len = 0;
    while (len < token.len && isgraph((unsigned char)token.data[len]))
        len++;
    bool sound = len > 0 && len + strspn(token.data + len, " \t\r\n") == token.len;
    autojson json_t *fresh = sound ? json_stringn(token.data, len) : json_null();
    if (json_equal(fresh, json_object_get(proxy->parent_detail, "bearer")))
        return false;
    if (!sound)
        say("warning: ", "the parent proxy's token file is missing or malformed");
    return json_object_set(proxy->parent_detail, "bearer", fresh) == 0;
}

static int prepare(struct srt_proxy *proxy, struct error *err)
{
    int ca_fd = proxy->fds[FD_CA];
    autobuf struct buf ca = {0};
    if ((ca_fd >= 0 && read_bytes(proxy, ca_fd, MOST_CA_BYTES, &ca, err) < 0) ||
        exchange_hellos(proxy, err) < 0 || make_policy(proxy, &ca, err) < 0)
        return -1;
    if (proxy->token_file)
        (void)refresh_token(proxy);
    return 0;
}

static int serve(struct srt_proxy *proxy, struct error *err)
{
    struct proxy_runner *runner = &proxy->runner;
    *runner = (struct proxy_runner){.on_event = on_event, .owner = proxy};
    if (proxy_runner_start(runner, &proxy->policy, NULL, NULL, err) < 0 ||
        proxy_runner_order(
            runner, json_pack("{s:s, s:b}", "serve", "decider", "plaintext", proxy->plaintext),
            &proxy->fds[FD_FROM], 2, err) < 0 ||
        proxy_runner_order(runner, json_pack("{s:s}", "serve", "proxy"), &proxy->listener.fd, 1,
                           err) < 0)
        return fail_within(err, "start failed");
    say("serving ", proxy->listener.label);
    for (;;) {
        int64_t until = proxy->token_file ? now_ms() + TOKEN_CHECK_MS : 0;
        enum proxy_runner_news news = proxy_runner_wait(runner, proxy->fds[FD_STOP_SOCKET], until);
        if (news == PROXY_RUNNER_LOST && proxy->decider_fate.len == 0)
            return fail(err, "the gateway ended unexpectedly");
        if (news != PROXY_RUNNER_QUIET)
            return 0;
        if (refresh_token(proxy) && proxy_runner_replace_policy(runner, &proxy->policy, err) < 0)
            return -1;
    }
}

static int run(struct srt_proxy *proxy)
{
    struct error err = {0};
    (void)prctl(PR_SET_DUMPABLE, 0);
    (void)signal(SIGPIPE, SIG_IGN);
    if (check_usage(proxy, &err) < 0) {
        say("", err.text);
        return EXIT_USAGE;
    }
    if (prepare(proxy, &err) < 0) {
        say("start failed: ", err.text);
        return EXIT_FAILURE;
    }
    int result = serve(proxy, &err);
    proxy_runner_stop(&proxy->runner);
    const char *fate = proxy->decider_fate.len ? proxy->decider_fate.data : "as asked";
    say("stopped: ", result < 0 ? err.text : fate);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int srt_proxy_main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (streq(argv[i], "--version"))
            return puts("srt-proxy " BAWN_VERSION) < 0;
    struct srt_proxy proxy = {.listener.fd = -1};
    const char **numbers = proxy.numbers;
    const struct option_spec own[] = {
        {"--listen-fd", "N", "accept on this listening socket", .value = &numbers[FD_LISTEN]},
        {"--listen", "HOST:PORT", "listen on this loopback address", .value = &proxy.address},
        {"--listen-any-interface", NULL, "let it be any address", .on = &proxy.any_interface},
        {"--decider-fd", "N", "the decider's socket", .value = &numbers[FD_DECIDER]},
        {"--decider-in", "N", "the stream from the decider", .value = &numbers[FD_FROM]},
        {"--decider-out", "N", "the stream to the decider", .value = &numbers[FD_TO]},
        {"--lifeline-fd", "N", "stop when this stream ends", .value = &numbers[FD_STOP_SOCKET]},
        {"--ca-fd", "N", "read the CA's key and certificate here", .value = &numbers[FD_CA]},
        {"--strip-response-header", "NAME", "remove it from responses", .values = &proxy.stripped},
        {"--plaintext-header-set", NULL, "set headers without TLS too", .on = &proxy.plaintext},
        {"--parent-proxy", "URL", "send everything through it", .value = &proxy.parent},
        {"--parent-proxy-token-file", "FILE", "its bearer token", .value = &proxy.token_file},
        {"-d", NULL, "print each refusal", .on = &proxy.debug},
        {"--debug", NULL, "the same", .on = &proxy.debug},
        {0},
    };
    const struct syntax syntax = {"srt proxy OPTION...",
                                  "Run only the proxy, and put every request to a decider.", own,
                                  .takes_operands = true};
    autooptions struct options options = {0};
    int status = EXIT_SUCCESS;
    if (!options_parse(&syntax, argc, argv, &options, &status)) {
        status = status == EXIT_SUCCESS ? status : EXIT_USAGE;
    } else if (options.operands.count > 0 && proxy.stripped.count == 0) {
        say("unexpected argument ", options.operands.items[0]);
        status = EXIT_USAGE;
    } else {
        /* --strip-response-header takes any number of names. */
        strv_extend(&proxy.stripped, options.operands.items);
        status = run(&proxy);
    }
    listener_close(&proxy.listener);
    policy_free(&proxy.policy);
    strv_free(&proxy.stripped);
    json_decref(proxy.hello);
    buf_free(&proxy.decider_fate);
    return status;
}
