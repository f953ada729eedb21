#include "lib/policy/request.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request_entry.h"
#include "lib/policy/request_path.h"

/* In the order that they are asked. A write gets an answer, so it is a read as well. */
static const struct list {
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

/* What is asked of a rule's entries. */
struct query {
    const struct host *host;
    uint16_t port;
    const char *path; /* decoded; NULL for any path */
    bool whole_host;  /* only an entry with no path will do */
    bool no_wildcard; /* only an entry that spells the host out will do */
};

static bool names(const json_t *match, enum entry_sense sense, const struct query *query)
{
    const json_t *entries = json_object_get(match, "path");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i));
        if (entry && (!query->whole_host || request_entry_is_whole_host(entry)) &&
            (!query->no_wildcard || entry[0] != '*') &&
            request_entry_names_host(entry, sense, query->host, query->port) &&
            (!query->path || request_entry_names_path(entry, sense, query->path)))
            return true;
    }
    return entries == NULL;
}

static const struct rule *first_naming(const struct policy *policy, enum key key,
                                       enum entry_sense sense, const struct query *query)
{
    for_each_rule (rule, policy, key)
        if (names(rule->detail, sense, query))
            return rule;
    return NULL;
}

static bool has_condition(const json_t *match)
{
    return json_object_get(match, "when") != NULL;
}

/* An exception with a condition never holds, since nothing here can judge one. */
static bool is_excepted(const struct rule *rule, const struct query *query)
{
    const json_t *unless = json_object_get(rule->detail, "unless");
    for (size_t i = 0; i < json_array_size(unless); i++) {
        const json_t *exception = json_array_get(unless, i);
        if (!has_condition(exception) && names(exception, ENTRY_GRANTS, query))
            return true;
    }
    return false;
}

static const struct rule *first_granting(const struct policy *policy, const struct query *query)
{
    const struct rule *rule = first_naming(policy, KEY_REQUEST_ALLOW_WRITE, ENTRY_GRANTS, query);
    return rule ? rule : first_naming(policy, KEY_REQUEST_ALLOW_READ, ENTRY_GRANTS, query);
}

const struct rule *request_rule_granting(const struct policy *policy, const struct host *host,
                                         uint16_t port)
{
    return first_granting(policy, &(struct query){.host = host, .port = port});
}

bool request_rule_spells_out(const struct policy *policy, const struct host *host, uint16_t port)
{
    return first_granting(policy, &(struct query){.host = host, .port = port, .no_wildcard = true});
}

const struct rule *request_rule_refusing(const struct policy *policy, const struct host *host,
                                         uint16_t port)
{
    for_each_rule (rule, policy, KEY_REQUEST_DENY_READ) {
        const struct query any_path = {.host = host, .port = port};
        /* For "any port", only an entry that names two different ports refuses them all. */
        const struct query one = {.host = host, .port = port ? port : 1, .whole_host = true};
        const struct query other = {.host = host, .port = port ? port : 2, .whole_host = true};
        if (names(rule->detail, ENTRY_RESTRICTS, &one) &&
            names(rule->detail, ENTRY_RESTRICTS, &other) && !is_excepted(rule, &any_path))
            return rule;
    }
    return NULL;
}

const struct rule *request_rule_watching(const struct policy *policy, const struct host *host,
                                         uint16_t port)
{
    const struct query any_path = {.host = host, .port = port};
    const struct query whole = {.host = host, .port = port, .whole_host = true};
    for (size_t i = 0; lists[i].outcome != OUTCOME_ALLOW; i++)
        for_each_rule (rule, policy, lists[i].key)
            if (names(rule->detail, ENTRY_RESTRICTS, &any_path) && !is_excepted(rule, &whole))
                return rule;
    for_each_rule (rule, policy, KEY_REQUEST_ALLOW_WRITE)
        if (!has_condition(rule->detail) && names(rule->detail, ENTRY_GRANTS, &whole))
            return NULL;
    return request_rule_granting(policy, host, port);
}

bool request_host_is_listed(const json_t *patterns, const struct host *host, uint16_t port)
{
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const char *text = json_string_value(json_array_get(patterns, i));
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
    const char *custom = json_string_value(json_object_get(rule->detail, "reason"));
    struct verdict verdict = {.rule = rule};
    if (has_condition(rule->detail)) {
        verdict.reason = "the rule has a \"when\" condition, which settings cannot judge";
        verdict.hint = "remove \"when\" from the rule";
    } else if (outcome == OUTCOME_ALLOW) {
        verdict.outcome = OUTCOME_ALLOW;
        verdict.reason = "a network rule allows this";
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

static struct verdict by_lists(const struct policy *policy, const struct query *query, bool reads)
{
    for (const struct list *list = lists; list < lists + ARRAY_LEN(lists); list++) {
        if (!(reads ? list->reads : list->writes))
            continue;
        bool grants = list->outcome == OUTCOME_ALLOW;
        for_each_rule (rule, policy, list->key) {
            if (names(rule->detail, grants ? ENTRY_GRANTS : ENTRY_RESTRICTS, query) &&
                !is_excepted(rule, query) && !(grants && has_condition(rule->detail)))
                return by_rule(policy, rule, list->outcome);
        }
    }
    const struct rule *granting = request_rule_granting(policy, query->host, query->port);
    if (!granting)
        return (struct verdict){.outcome = OUTCOME_ALLOW, .reason = "no request rule forbids it"};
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
    return (struct verdict){.outcome = OUTCOME_ALLOW, .reason = "no request rule forbids it"};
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

    const struct query query = {
        .host = &request->host, .port = request->port, .path = buf_text(&path)};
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
