#include "host/live/links.h"

#include "host/live/desktop.h"
#include "host/live/widen.h"
#include "host/run/environment.h"
#include "lib/base/mem.h"
#include "lib/policy/verdict.h"

#include <ctype.h>

enum {
    LONGEST_URL = 4000,
    MOST_WITHOUT_QUESTION = 20,
};

/* Far above the gateway's. */
#define FIRST_QUESTION 1000000000

struct link {
    struct host host;
    uint16_t port;
    const char *rest; /* after the port */
    bool is_secure;
};

/* Only what every browser reads alike: no login, no backslash, nothing but visible ASCII. */
static int parse(const char *url, struct link *link, struct error *err)
{
    link->is_secure = starts_with(url, "https://");
    const char *authority =
        link->is_secure || starts_with(url, "http://") ? strchr(url, '/') + 2 : "";
    size_t len = strcspn(authority, "/?#");
    bool is_plain =
        strlen(url) <= LONGEST_URL && !memchr(authority, '@', len) && !memchr(authority, '%', len);
    for (const char *at = url; *at; at++)
        is_plain &= isgraph((unsigned char)*at) && *at != '\\';
    if (!is_plain || host_parse_with_port(authority, len, &link->host, &link->port, err) < 0)
        return fail(err, "only a plain http or https URL can be opened from the sandbox");
    link->port = link->port ? link->port : link->is_secure ? 443 : 80;
    link->rest = authority + len;
    return 0;
}

static bool is_local(const struct host *host)
{
    return streq_any(host->text, "localhost", "127.0.0.1", "::1", "0.0.0.0");
}

static bool is_for_signing_in(const struct policy *policy, const struct link *link)
{
    for_each_rule (agent, policy, KEY_AGENT) {
        for_each_json (host, json_object_get(agent->detail, "signInHosts")) {
            struct host_pattern pattern;
            if (link->is_secure &&
                host_pattern_parse(json_string_value(host), &pattern, &(struct error){0}) == 0 &&
                host_pattern_matches(&pattern, &link->host, link->port))
                return true;
        }
    }
    return false;
}

/* The port of loopback to which the sign-in page will send the browser, or 0. */
static uint16_t callback_port(const char *query)
{
    static const char name[] = "redirect_uri=";
    const char *at = strstr(query, name);
    autobuf struct buf url = {0};
    for (at = at ? at + strlen(name) : ""; *at && *at != '&'; at++) {
        bool is_escape =
            at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        buf_add_char(&url,
                     (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at));
        at += is_escape ? 2 : 0;
    }
    struct link link;
    return parse(buf_text(&url), &link, &(struct error){0}) == 0 && is_local(&link.host) ? link.port
                                                                                         : 0;
}

/* It stays until the run ends. If the port is taken, an earlier sign-in may have it already. */
static void let_callback_in(struct sandbox *sandbox, const struct link *link)
{
    uint16_t port = callback_port(link->rest);
    if (port && has_native_guard(sandbox->policy) && !policy_is_on(sandbox->policy, KEY_LOCK_PORTS))
        (void)!widen_publish(sandbox, port, port, &(struct error){0});
}

int links_open(struct links *links, const char *url, struct error *err)
{
    const struct policy *policy = links->sandbox->policy;
    struct link link;
    if (parse(url, &link, err) < 0)
        return -1;
    bool may_open = links->opened < MOST_WITHOUT_QUESTION;
    for_each_rule (rule, policy, KEY_PUBLISH) {
        if (!may_open || !is_local(&link.host) || rule_inner_port(rule) != link.port)
            continue;
        autofree char *outer = xasprintf("http%s://localhost:%u%s", link.is_secure ? "s" : "",
                                         (unsigned)rule->number, link.rest);
        links->opened++;
        return desktop_open(policy, outer, err);
    }
    struct verdict verdict = verdict_connect(policy, &link.host, link.port);
    if (verdict.outcome == OUTCOME_DENY && (verdict.rule || policy_is_on(policy, KEY_LOCK_DOMAINS)))
        return fail(err, "the sandbox's rules deny %s", link.host.text);
    if (may_open && is_for_signing_in(policy, &link)) {
        links->opened++;
        let_callback_in(links->sandbox, &link);
        return desktop_open(policy, url, err);
    }
    autofree char *request = xasprintf("open in your browser: %s", url);
    autojson json_t *question =
        json_pack("{sI ss si ss ss sb}", "id", FIRST_QUESTION + links->asked++, "host",
                  link.host.text, "port", link.port, "request", request, "open", url, "once", true);
    if (!questions_add(links->questions, question))
        return fail(err, "too many questions are waiting");
    if (is_local(&link.host))
        return fail(err, "port %u is not published: ask the user to run `bawn allow publish %u`",
                    link.port, link.port);
    return fail(err, "the link waits for the user, who can open it with `bawn approve`");
}
