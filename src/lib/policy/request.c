#include "lib/policy/request.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request_entry.h"
#include "lib/policy/request_path.h"

#include <strings.h>

/* In the order that they are asked. A write gets an answer, so it is a read as well. */
static const struct {
    enum key key;
    enum outcome outcome;
    bool reads;
    bool writes;
} lists[] = {
    {KEY_REQUEST_DENY_READ, OUTCOME_DENY, true, true},
    {KEY_REQUEST_DENY_WRITE, OUTCOME_DENY, false, true},
    {KEY_REQUEST_ASK_READ, OUTCOME_ASK, true, true},
    {KEY_REQUEST_ASK_WRITE, OUTCOME_ASK, false, true},
    {KEY_REQUEST_ALLOW_WRITE, OUTCOME_ALLOW, true, true},
    {KEY_REQUEST_ALLOW_READ, OUTCOME_ALLOW, true, false},
};

static const char ambiguous_reason[] = "servers read this path in more than one way";

static bool has_condition(const struct rule *rule)
{
    return json_object_get(rule->detail, "when") != NULL;
}

const struct rule *request_rule_watching(const struct policy *policy, const struct host *host,
                                         uint16_t port)
{
    const struct entry_query any_path = {.host = host, .port = port};
    const struct entry_query whole = {.host = host, .port = port, .whole_host = true};
    for (size_t i = 0; lists[i].outcome != OUTCOME_ALLOW; i++)
        for_each_rule (rule, policy, lists[i].key)
            if (request_match_names(rule->detail, ENTRY_RESTRICTS, &any_path) &&
                !request_rule_excepts(rule, &whole))
                return rule;
    for_each_rule (rule, policy, KEY_REQUEST_ALLOW_WRITE)
        if (!has_condition(rule) && request_match_names(rule->detail, ENTRY_GRANTS, &whole))
            return NULL;
    return request_rule_granting(policy, host, port);
}

bool request_host_is_listed(const json_t *patterns, const struct host *host, uint16_t port)
{
    for_each_json (value, patterns) {
        const char *text = json_string_value(value);
        struct host_pattern pattern;
        struct error ignored;
        if (text && host_pattern_parse(text, &pattern, &ignored) == 0 &&
            host_pattern_matches(&pattern, host, port))
            return true;
    }
    return false;
}

bool request_host_is_excluded(const struct policy *policy, const struct host *host, uint16_t port)
{
    for_each_rule (rule, policy, KEY_NO_INSPECT) {
        if (host_pattern_matches(rule->host, host, port))
            return true;
    }
    return false;
}

static bool has_secret(const struct policy *policy, enum key key, const struct host *host,
                       uint16_t port)
{
    for_each_rule (rule, policy, key)
        if (request_host_is_listed(json_object_get(rule->detail, "injectHosts"), host, port))
            return true;
    return false;
}

bool request_host_is_inspected(const struct policy *policy, const struct host *host, uint16_t port)
{
    return policy_is_on(policy, KEY_INSPECT) || has_secret(policy, KEY_SECRET_ENV, host, port) ||
           has_secret(policy, KEY_SECRET_FILE, host, port) ||
           request_rule_watching(policy, host, port);
}

static struct verdict ambiguous(const struct rule *rule)
{
    return (struct verdict){
        .rule = rule,
        .reason = ambiguous_reason,
        .hint = "send it without dot segments, backslashes, doubled leading slashes, control "
                "characters, bad escapes or \";\" before a slash",
    };
}

bool verdict_is_ambiguous(const struct verdict *verdict)
{
    return verdict->reason == ambiguous_reason;
}

static struct verdict by_rule(const struct policy *policy, const struct rule *rule,
                              enum outcome outcome)
{
    const char *custom = rule_detail(rule, "reason");
    struct verdict verdict = {.rule = rule};
    if (has_condition(rule)) {
        verdict.reason = "the rule has a \"when\" condition, which settings cannot judge";
        verdict.hint = "remove \"when\" from the rule";
    } else if (outcome == OUTCOME_ALLOW) {
        verdict = verdict_allow(rule, "a network rule allows this");
    } else if (outcome == OUTCOME_ASK) {
        verdict.outcome = policy_is_on(policy, KEY_ASK) ? OUTCOME_ASK : OUTCOME_DENY;
        verdict.reason = custom ? custom : "a network rule asks about this";
        verdict.hint = "run with --ask, or add the path to the rule's \"unless\"";
    } else {
        verdict.reason = custom ? custom : "a network rule denies this";
        verdict.hint = "add the path to the rule's \"unless\"";
    }
    return verdict;
}

static struct verdict by_lists(const struct policy *policy, const struct entry_query *query,
                               bool reads)
{
    for_each_in (list, lists) {
        if (!(reads ? list->reads : list->writes))
            continue;
        bool grants = list->outcome == OUTCOME_ALLOW;
        for_each_rule (rule, policy, list->key) {
            if (request_match_names(rule->detail, grants ? ENTRY_GRANTS : ENTRY_RESTRICTS, query) &&
                !request_rule_excepts(rule, query) && !(grants && has_condition(rule)))
                return by_rule(policy, rule, list->outcome);
        }
    }
    if (!request_rule_granting(policy, query->host, query->port))
        return verdict_allow(NULL, "no request rule forbids it");
    bool asks = policy_is_on(policy, KEY_ASK) && !policy_is_on(policy, KEY_STRICT_ALLOWLIST);
    return (struct verdict){
        .outcome = asks ? OUTCOME_ASK : OUTCOME_DENY,
        .reason = "request is not on the allow list",
        .hint = reads ? "add its host and path to network.allowRead"
                      : "add its host and path to network.allowWrite",
    };
}

/* For a host with no rules, the spelling of a path matters only where the user has said so. */
static struct verdict unwatched(const struct policy *policy, const struct request *request,
                                const struct rule *mode)
{
    const struct host *host = &request->host;
    if (request_target_is_ambiguous(request->target) && (!mode || streq(mode->text, "refuse"))) {
        bool inspected = request_host_is_inspected(policy, host, request->port);
        if (request->tls ? inspected && !request_host_is_excluded(policy, host, request->port)
                         : inspected || mode)
            return ambiguous(mode);
    }
    return verdict_allow(NULL, "no request rule forbids it");
}

bool request_entry_names_path(const char *entry, enum entry_sense sense, const char *path)
{
    if (request_entry_is_whole_host(entry))
        return true;
    const char *spelled = strchrnul(entry, '/');
    autobuf struct buf pattern = {0};
    if (!request_path_decode(spelled, strlen(spelled), &pattern))
        return sense == ENTRY_RESTRICTS;
    size_t whole = pattern.len;
    if (ends_with(pattern.data, "/**"))
        buf_truncate(&pattern, pattern.len - strlen("/**"));
    if (ends_with(pattern.data, "/"))
        buf_truncate(&pattern, pattern.len - 1);
    if (sense == ENTRY_RESTRICTS)
        return request_path_matches(pattern.data, path, MATCH_WIDE);
    bool is_exact = pattern.len == whole && strpbrk(pattern.data, "*?[");
    return request_path_matches(pattern.data, path, is_exact ? MATCH_EXACT : MATCH_SUBTREE);
}

struct verdict verdict_request_on_host(const struct policy *policy, const struct request *request)
{
    const struct rule *mode = policy_get(policy, KEY_AMBIGUOUS_TARGET);
    const struct rule *watching = request_rule_watching(policy, &request->host, request->port);
    if (!watching)
        return unwatched(policy, request, mode);
    if (request->tls && request_host_is_excluded(policy, &request->host, request->port))
        return (struct verdict){
            .rule = watching,
            .reason = "a network rule has to read requests to this host, and its TLS is excluded "
                      "from termination",
            .hint = "remove the host from --no-inspect and network.tlsTerminate.excludeDomains",
        };

    bool normalizes = mode && streq(mode->text, "normalize");
    autofree char *normal = normalizes ? request_target_normalize(request->target) : NULL;
    const char *target = normal ? normal : request->target;
    autobuf struct buf path = {0};
    if (request_target_is_ambiguous(target) ||
        !request_path_decode(target, strcspn(target, "?"), &path))
        return ambiguous(NULL);

    const struct entry_query query = {&request->host, request->port, buf_text(&path),
                                      .names_path = request_entry_names_path};
    bool is_get = streq(request->method, "GET") || streq(request->method, "HEAD");
    return by_lists(policy, &query, is_get && !request->carries_data);
}

struct verdict verdict_request(const struct policy *policy, const struct request *request)
{
    struct verdict host = verdict_connect(policy, &request->host, request->port);
    if (host.outcome == OUTCOME_DENY)
        return host;
    struct verdict own = verdict_request_on_host(policy, request);
    bool adds_nothing = own.outcome == OUTCOME_ALLOW && (!own.rule || !verdict_allows(&host));
    return adds_nothing ? host : own;
}

static uint16_t usual_port(bool tls)
{
    return tls ? 443 : 80;
}

int request_parse_url(const char *url, struct request *request, char **target, struct error *err)
{
    const char *authority = url;
    size_t scheme_len = strcspn(url, ":/?#");
    request->tls = true;
    if (starts_with(url + scheme_len, "://")) {
        request->tls = strncasecmp(url, "https:", strlen("https:")) == 0;
        if (!request->tls && strncasecmp(url, "http:", strlen("http:")) != 0)
            return fail(err, "the URL must start with http:// or https://");
        authority += scheme_len + strlen("://");
    }
    const char *path = authority + strcspn(authority, "/?#");
    const char *user_end = memrchr(authority, '@', (size_t)(path - authority));
    if (user_end)
        authority = user_end + 1;
    if (host_parse_with_port(authority, (size_t)(path - authority), &request->host, &request->port,
                             err) < 0)
        return -1;
    if (request->port == 0)
        request->port = usual_port(request->tls);
    *target = xasprintf("%s%.*s", *path == '/' ? "" : "/", (int)strcspn(path, "#"), path);
    request->target = *target;
    return 0;
}

char *request_describe(const struct request *request)
{
    /* With a port, an IPv6 address gets its brackets. */
    autofree char *host = host_format(&request->host, request->port);
    if (request->port == usual_port(request->tls))
        *strrchr(host, ':') = '\0';
    const char *target = request->target[0] == '/' ? request->target : "";
    size_t len = strcspn(target, "?");
    return xasprintf("%s %s://%s%.*s%s", request->method, request->tls ? "https" : "http", host,
                     (int)len, target, target[len] ? "?…" : "");
}
