#include "tools/propose/urls.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

static void take_url(const char *url, struct strv *hosts)
{
    const char *start = strstr(url, "://") + strlen("://");
    /* A password may hold a slash. An @ after a slash starts a scope in the path. */
    for (const char *at = strchr(start, '@'); at; at = strchr(at + 1, '@')) {
        if (at[-1] != '/')
            start = at + 1;
    }
    struct host host;
    uint16_t port = 0;
    struct error err;
    if (host_parse_with_port(start, strcspn(start, "/?#,|\"'"), &host, &port, &err) < 0)
        return;
    autofree char *text = host_format(&host, port);
    if (!strv_contains(hosts, text))
        strv_add(hosts, text);
}

static const char *next_url(const char *text)
{
    const char *at = strstr(text, "http");
    while (at && !starts_with(at, "https://") && !starts_with(at, "http://"))
        at = strstr(at + 1, "http");
    return at;
}

void urls_take_hosts(const char *value, struct strv *hosts)
{
    for (const char *url = next_url(value), *next; url; url = next) {
        next = next_url(url + 1);
        autofree char *one = xstrndup(url, next ? (size_t)(next - url) : strlen(url));
        /* A password with a space in it would leave the user's name as the host. */
        size_t word = strcspn(one, " \t\r\n");
        if (strchr(one + word, '@') && !memchr(one, '@', word))
            continue;
        one[word] = '\0';
        take_url(one, hosts);
    }
}

static bool sets_key(const char *line, const struct strv *keys)
{
    const char *scope_end = line[0] == '@' ? strchr(line, ':') : NULL;
    const char *name = scope_end ? scope_end + 1 : line;
    autofree char *key = xstrndup(name, strcspn(name, " \t=:"));
    return strv_contains(keys, key);
}

void urls_take_configured(const char *text, const char *keys, struct strv *hosts)
{
    autostrv struct strv wanted = {0};
    autostrv struct strv lines = {0};
    strv_split(&wanted, keys, " ");
    strv_split(&lines, text, "\r\n");
    bool in_value = false;
    for_each_string (line, &lines) {
        char *start = *line + strspn(*line, " \t");
        if (*start == '#' || *start == ';')
            continue;
        in_value =
            sets_key(start, &wanted) || (in_value && start > *line && next_url(start) == start);
        char *comment = strstr(start, " #");
        if (comment)
            *comment = '\0';
        if (in_value)
            urls_take_hosts(start, hosts);
    }
}
