#include "gateway/core/route.h"

#include "gateway/core/dial.h"
#include "gateway/http/message.h"
#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/loopback.h"

#include <strings.h>

enum slot {
    SLOT_PLAIN,
    SLOT_TUNNEL,
    SLOT_MITM,
    SLOT_HTTP_PORT,
    SLOT_SOCKS_PORT,
    SLOT_END,
};

struct patterns {
    struct host_pattern *items;
    size_t count;
};

struct routes {
    struct route *slots[SLOT_END];
    bool always; /* not even the loopback is reached directly */
    struct patterns bypassed;
    struct patterns mitm_hosts;
};

enum {
    SOCKS_PORT = 1080,
    MOST_SOCKS_FIELD = 255,
};

static const struct {
    const char *prefix;
    enum route_kind kind;
    uint16_t port;
} schemes[] = {
    {"http://", ROUTE_HTTP, HTTP_PORT},     {"https://", ROUTE_HTTPS, HTTPS_PORT},
    {"socks5://", ROUTE_SOCKS, SOCKS_PORT}, {"socks5h://", ROUTE_SOCKS, SOCKS_PORT},
    {"socks://", ROUTE_SOCKS, SOCKS_PORT},  {"", ROUTE_HTTP, HTTP_PORT},
};

static char *percent_decoded(const char *text, size_t len)
{
    struct buf decoded = {0};
    decode_percent(&decoded, cursor_over(text, len), '+');
    return buf_take(&decoded);
}

static void set_credentials(struct route *route, const char *text, size_t len)
{
    const char *colon = memchr(text, ':', len);
    size_t user_len = colon ? (size_t)(colon - text) : len;
    route->user = percent_decoded(text, user_len);
    route->password = colon ? percent_decoded(colon + 1, len - user_len - 1) : xstrdup("");
    autofree char *pair = xasprintf("%s:%s", route->user, route->password);
    struct buf value = {0};
    buf_add_text(&value, "Basic ");
    encode_base64(&value, bytes_of_text(pair), BASE64_PADDED);
    route->authorization = buf_take(&value);
}

/* No message quotes the URL, since a password that was written wrongly could be any part of it. */
static int parse_url(const char *url, struct route *route, struct error *err)
{
    size_t scheme = 0;
    while (strncasecmp(url, schemes[scheme].prefix, strlen(schemes[scheme].prefix)) != 0)
        scheme++;
    const char *rest = url + strlen(schemes[scheme].prefix);
    if (rest == url && strstr(url, "://"))
        return fail(err, "the scheme must be http, https, socks5 or socks5h");
    route->kind = schemes[scheme].kind;
    const char *at = strrchr(rest, '@');
    if (at) {
        set_credentials(route, rest, (size_t)(at - rest));
        rest = at + 1;
    }
    if (host_parse_with_port(rest, strcspn(rest, "/ \t\r\n"), &route->host, &route->port, err) < 0)
        return fail(err, "the host or the port is malformed");
    if (at && route->kind == ROUTE_SOCKS &&
        (strlen(route->user) > MOST_SOCKS_FIELD || strlen(route->password) > MOST_SOCKS_FIELD))
        return fail(err, "SOCKS allows 255 bytes for the user and for the password");
    if (route->port == 0)
        route->port = schemes[scheme].port;
    route->label = host_format(&route->host, route->port);
    return 0;
}

/* `url` may be NULL or empty for no route. */
static int set_route(struct routes *routes, enum slot slot, const char *url, const char *source,
                     struct error *err)
{
    if (!url || !*url)
        return 0;
    routes->slots[slot] = xcalloc(1, sizeof(struct route));
    if (parse_url(url, routes->slots[slot], err) == 0)
        return 0;
    error_set_fix(err, "write it as http://[USER:PASSWORD@]HOST:PORT, or remove it");
    return fail_within(err, "the upstream proxy in %s", source);
}

/* A field of network.parentProxy, else the first of the variables that is not empty. */
static const char *setting(const struct policy *policy, char *const *environment, const char *field,
                           const char *variable, const char **source)
{
    const struct rule *parent = policy_get(policy, KEY_PARENT_PROXY);
    const char *value = parent && field ? rule_detail(parent, field) : NULL;
    *source = value ? key_place(KEY_PARENT_PROXY) : variable;
    size_t len = strlen(variable);
    for (int exact = 1; exact >= 0 && environment && !value; exact--)
        for (char *const *entry = environment; *entry && !value; entry++)
            if ((exact ? strncmp : strncasecmp)(*entry, variable, len) == 0 &&
                (*entry)[len] == '=' && (*entry)[len + 1])
                value = *entry + len + 1;
    return value;
}

static void add_pattern(struct patterns *patterns, const struct host_pattern *pattern)
{
    (void)array_add(patterns->items, patterns->count, *pattern);
}

/* As in curl, a name stands for its subdomains too, and what makes no sense is skipped. */
static void add_bypass(struct patterns *patterns, const char *entry)
{
    struct host_pattern pattern = {.kind = PATTERN_EXACT};
    struct error ignored;
    const char *name = entry + (starts_with(entry, "*.") ? 2 : entry[0] == '.');
    if (host_parse_with_port(name, strlen(name), &pattern.host, &pattern.port, &ignored) == 0 &&
        pattern.host.kind == HOST_NAME) {
        add_pattern(patterns, &pattern);
        pattern.kind = PATTERN_SUBDOMAINS;
        add_pattern(patterns, &pattern);
    } else if (host_pattern_parse(entry, &pattern, &ignored) == 0) {
        add_pattern(patterns, &pattern);
    }
}

static int load_parent(const struct policy *policy, char *const *environment, struct routes *routes,
                       struct error *err)
{
    const char *source = NULL;
    autostrv struct strv entries = {0};
    const char *bypassed = setting(policy, environment, "noProxy", "NO_PROXY", &source);
    strv_split(&entries, bypassed ? bypassed : "", ", \t\r\n");
    for_each_string (entry, &entries)
        add_bypass(&routes->bypassed, *entry);
    const char *url = setting(policy, environment, "http", "HTTP_PROXY", &source);
    if (!url)
        url = setting(policy, environment, NULL, "ALL_PROXY", &source);
    if (set_route(routes, SLOT_PLAIN, url, source, err) < 0)
        return -1;
    const char *secure = setting(policy, environment, "https", "HTTPS_PROXY", &source);
    return set_route(routes, SLOT_TUNNEL, secure ? secure : url, source, err);
}

/* Two fields that no settings file has; `srt proxy` sets them. */
static void apply_extras(const struct policy *policy, struct routes *routes)
{
    const struct rule *parent = policy_get(policy, KEY_PARENT_PROXY);
    const char *bearer = parent ? rule_detail(parent, "bearer") : NULL;
    routes->always = parent && json_is_true(json_object_get(parent->detail, "always"));
    for (enum slot slot = SLOT_PLAIN; bearer && slot <= SLOT_TUNNEL; slot++)
        if (routes->slots[slot] && !routes->slots[slot]->authorization)
            routes->slots[slot]->authorization = xasprintf("Bearer %s", bearer);
}

static int load_port(const struct policy *policy, enum key key, const char *scheme,
                     struct routes *routes, enum slot slot, struct error *err)
{
    const struct rule *rule = policy_get(policy, key);
    autofree char *url = rule ? xasprintf("%s://localhost:%d", scheme, (int)rule->number) : NULL;
    return set_route(routes, slot, url, key_place(key), err);
}

static int load_mitm(const struct policy *policy, struct routes *routes, struct error *err)
{
    const struct rule *rule = policy_get(policy, KEY_MITM_PROXY);
    if (!rule)
        return 0;
    const char *path = rule_detail(rule, "socketPath");
    if (!path)
        return fail(err, "%s has no socketPath", key_place(KEY_MITM_PROXY));
    struct route *route = routes->slots[SLOT_MITM] = xcalloc(1, sizeof *route);
    *route = (struct route){.socket_path = xstrdup(path), .label = xstrdup("network.mitmProxy")};
    for_each_json (domain, json_object_get(rule->detail, "domains")) {
        struct host_pattern pattern;
        const char *text = json_string_value(domain);
        if (host_pattern_parse(text ? text : "", &pattern, err) < 0)
            return fail_within(err, "%s", key_place(KEY_MITM_PROXY));
        add_pattern(&routes->mitm_hosts, &pattern);
    }
    return 0;
}

int routes_load(const struct policy *policy, char *const *environment, struct routes **routes,
                struct error *err)
{
    struct routes *loaded = xcalloc(1, sizeof *loaded);
    if (load_parent(policy, environment, loaded, err) < 0 || load_mitm(policy, loaded, err) < 0 ||
        load_port(policy, KEY_HTTP_PROXY_PORT, "http", loaded, SLOT_HTTP_PORT, err) < 0 ||
        load_port(policy, KEY_SOCKS_PROXY_PORT, "socks5", loaded, SLOT_SOCKS_PORT, err) < 0) {
        routes_free(loaded);
        return -1;
    }
    apply_extras(policy, loaded);
    *routes = loaded;
    return 0;
}

static bool any_matches(const struct patterns *patterns, const struct host *host, uint16_t port)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (host_pattern_matches(&patterns->items[i], host, port))
            return true;
    return false;
}

const struct route *route_for(const struct routes *routes, const struct host *host, uint16_t port,
                              bool plain)
{
    const struct route *http = routes->slots[SLOT_HTTP_PORT];
    const struct route *socks = routes->slots[SLOT_SOCKS_PORT];
    if (any_matches(&routes->mitm_hosts, host, port))
        return routes->slots[SLOT_MITM];
    if (http && (!socks || plain || port == HTTP_PORT || port == HTTPS_PORT))
        return http;
    if (socks)
        return socks;
    /* To another machine's proxy, the loopback would be its own. */
    if ((!routes->always && host_is_loopback(host)) || any_matches(&routes->bypassed, host, port))
        return NULL;
    return routes->slots[plain ? SLOT_PLAIN : SLOT_TUNNEL];
}

bool routes_use_local_port(const struct routes *routes, uint16_t port)
{
    for (size_t i = 0; i < SLOT_END; i++) {
        const struct route *route = routes->slots[i];
        if (route && route->port == port && host_is_loopback(&route->host))
            return true;
    }
    return false;
}

void routes_free(struct routes *routes)
{
    if (!routes)
        return;
    for (size_t i = 0; i < SLOT_END; i++) {
        struct route *route = routes->slots[i];
        if (!route)
            continue;
        free(route->socket_path);
        free(route->label);
        free(route->user);
        http_replace(&route->password, NULL);
        http_replace(&route->authorization, NULL);
        free(route);
    }
    free(routes->bypassed.items);
    free(routes->mitm_hosts.items);
    free(routes);
}
