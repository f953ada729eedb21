#include "lib/policy/request_entry.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/request.h"

#include <ctype.h>

bool request_entry_split_starred(char *host, uint64_t *port)
{
    char *colon = strchr(host, ':');
    if (colon) {
        *colon = '\0';
        if (!parse_uint(colon + 1, UINT16_MAX, port) || *port == 0)
            return false;
    }
    if (ends_with(host, "."))
        host[strlen(host) - 1] = '\0';
    for (; *host; host++) {
        *host = (char)tolower((unsigned char)*host);
        if (!isalnum((unsigned char)*host) && !strchr("*-._", *host))
            return false;
    }
    return true;
}

bool request_entry_names_host(const char *entry, enum entry_sense sense, const struct host *host,
                              uint16_t port)
{
    autofree char *named = xstrndup(entry, strcspn(entry, "/"));
    if (sense == ENTRY_RESTRICTS && strchr(named, '*')) {
        uint64_t only = 0;
        return request_entry_split_starred(named, &only) && (!only || !port || only == port) &&
               glob_match_name(named, host->text, false);
    }
    struct host_pattern pattern;
    struct error ignored;
    return host_pattern_parse(named, &pattern, &ignored) == 0 &&
           host_pattern_matches(&pattern, host, port);
}

bool request_entry_is_whole_host(const char *entry)
{
    return streq_any(strchrnul(entry, '/'), "", "/", "/**");
}

bool request_match_names(const json_t *match, enum entry_sense sense,
                         const struct entry_query *query)
{
    const json_t *entries = json_object_get(match, "path");
    for_each_json (value, entries) {
        const char *entry = json_string_value(value);
        if (entry && (!query->whole_host || request_entry_is_whole_host(entry)) &&
            (!query->no_wildcard || entry[0] != '*') &&
            request_entry_names_host(entry, sense, query->host, query->port) &&
            (!query->path || query->names_path(entry, sense, query->path)))
            return true;
    }
    return entries == NULL;
}

/* An exception with a condition never holds, since nothing here can judge one. */
bool request_rule_excepts(const struct rule *rule, const struct entry_query *query)
{
    for_each_json (exception, json_object_get(rule->detail, "unless")) {
        if (!json_object_get(exception, "when") &&
            request_match_names(exception, ENTRY_GRANTS, query))
            return true;
    }
    return false;
}

static const struct rule *first_granting(const struct policy *policy,
                                         const struct entry_query *query)
{
    static const enum key keys[] = {KEY_REQUEST_ALLOW_WRITE, KEY_REQUEST_ALLOW_READ};
    for_each_in (key, keys) {
        for_each_rule (rule, policy, *key)
            if (request_match_names(rule->detail, ENTRY_GRANTS, query))
                return rule;
    }
    return NULL;
}

const struct rule *request_rule_granting(const struct policy *policy, const struct host *host,
                                         uint16_t port)
{
    return first_granting(policy, &(struct entry_query){.host = host, .port = port});
}

bool request_rule_spells_out(const struct policy *policy, const struct host *host, uint16_t port)
{
    return first_granting(policy,
                          &(struct entry_query){.host = host, .port = port, .no_wildcard = true});
}

const struct rule *request_rule_refusing(const struct policy *policy, const struct host *host,
                                         uint16_t port)
{
    for_each_rule (rule, policy, KEY_REQUEST_DENY_READ) {
        const struct entry_query any_path = {.host = host, .port = port};
        /* For "any port", only an entry that names two different ports refuses them all. */
        const struct entry_query one = {.host = host, .port = port ? port : 1, .whole_host = true};
        const struct entry_query other = {
            .host = host, .port = port ? port : 2, .whole_host = true};
        if (request_match_names(rule->detail, ENTRY_RESTRICTS, &one) &&
            request_match_names(rule->detail, ENTRY_RESTRICTS, &other) &&
            !request_rule_excepts(rule, &any_path))
            return rule;
    }
    return NULL;
}
