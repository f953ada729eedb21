/* Hosts as people write them. */
#include "host/settings/source.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <ctype.h>

const char *const settings_private_ranges[] = {"10.0.0.0/8",    "172.16.0.0/12", "192.168.0.0/16",
                                               "100.64.0.0/10", "fc00::/7",      NULL};

static uint16_t port_of_scheme(const char *url)
{
    static const struct {
        const char *prefix;
        uint16_t port;
    } schemes[] = {
        {"https://", 443}, {"wss://", 443}, {"http://", 80}, {"ws://", 80}, {"ssh://", 22}};
    for_each_in (scheme, schemes) {
        if (strncasecmp(url, scheme->prefix, strlen(scheme->prefix)) == 0)
            return scheme->port;
    }
    return 0;
}

/* Cuts a URL down to its host and port, in place. Sets *had_path if a path was lost. */
static char *take_authority(char *text, bool *had_path)
{
    char *scheme_end = strstr(text, "://");
    char *host = scheme_end ? scheme_end + strlen("://") : text;
    char *end = host + strcspn(host, "/?#");
    bool is_range = !scheme_end && *end == '/' && isdigit((unsigned char)end[1]);
    if (!is_range) {
        *had_path = !streq_any(end, "", "/", "/*", "/**");
        *end = '\0';
    }
    return host;
}

/* Whether a wildcard takes in a whole top-level domain that anyone can register under. */
static bool is_too_wide(const struct host_pattern *pattern)
{
    return pattern->kind == PATTERN_SUBDOMAINS && !strchr(pattern->host.text, '.') &&
           !streq_any(pattern->host.text, "localhost", "local", "internal", "test", "lan", "corp",
                      "home");
}

static int check_pattern(enum key key, const struct host_pattern *pattern, struct error *err)
{
    if (key == KEY_DENY_ADDRESS && pattern->kind != PATTERN_RANGE) {
        error_set(err, 0, "expected an address or a range");
        return fail_with_fix(err, "names belong in %s", key_place(KEY_DENY_HOST));
    }
    if (key == KEY_ALLOW_HOST && is_too_wide(pattern)) {
        error_set(err, 0, "this allows a whole top-level domain");
        return fail_with_fix(err, "name the domain, as in *.example.%s", pattern->host.text);
    }
    return 0;
}

int source_add_host(const struct source *source, enum key key, const char *place, const char *text,
                    json_t *detail, struct error *err)
{
    text += strspn(text, " \t");
    size_t len = strlen(text);
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    autofree char *copy = xstrndup(text, len);
    bool had_path = false;
    const char *host = take_authority(copy, &had_path);
    if (strchr(host, '@'))
        return fail_at(source, place, err, "a host has no user name or password");
    autorule struct rule rule = {0};
    if (rule_parse(key, host, &rule, err) < 0 || check_pattern(key, rule.host, err) < 0) {
        if (host[0] == '.')
            error_set_fix(err, "for its subdomains, write *%.253s", host);
        else if (strchr(host, ','))
            error_set_fix(err, "give each host by itself");
        error_prefix(err, "\"%.300s\"", host);
        return fail_located(source, place, err);
    }
    if (key == KEY_ALLOW_HOST && rule.host->port == 0) {
        rule.host->port = port_of_scheme(text);
        free(rule.text);
        rule.text = host_pattern_format(rule.host);
    }
    if (had_path && !source->untrusted) {
        autofree char *warning = xasprintf(
            "this rule is for all of %s; for a path, use a request rule such as network.%sRead",
            rule.text, key == KEY_ALLOW_HOST ? "allow" : "deny");
        source_warn(source, place, warning);
    }
    if (key == KEY_ALLOW_HOST && streq_any(rule.host->host.text, "localhost", "127.0.0.1"))
        source_note(
            source, place,
            "loopback is the sandbox's own; for a port of the host's, use --allow-host-port");
    rule.detail = json_incref(detail);
    return source_commit(source, place, &rule, err);
}
