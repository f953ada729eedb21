/* Hosts, and the host's loopback. */
#include "lib/policy/request.h"
#include "lib/policy/verdict.h"

const struct rule *host_rule_denying(const struct policy *policy, enum key key,
                                     const struct host *host, uint16_t port)
{
    const struct rule *found = NULL;
    for_each_rule (rule, policy, key) {
        if (host_pattern_matches(rule->host, host, port) && (port != 0 || rule->host->port == 0))
            found = rule;
    }
    return found;
}

static struct verdict on_deny_list(const struct rule *deny)
{
    const char *reason = rule_detail(deny, "reason");
    return verdict_deny(deny, reason ? reason : SAY(HOST_DENIED), KEY_NONE);
}

struct verdict verdict_connect(const struct policy *policy, const struct host *host, uint16_t port)
{
    const struct rule *deny = host_rule_denying(policy, KEY_DENY_HOST, host, port);
    if (deny)
        return on_deny_list(deny);
    deny = request_rule_refusing(policy, host, port);
    if (deny)
        return verdict_deny(deny, SAY(EVERY_REQUEST_DENIED), KEY_NONE);
    bool on_other_port = false;
    for_each_rule (allow, policy, KEY_ALLOW_HOST) {
        if (!host_pattern_matches(allow->host, host, 0))
            continue;
        if (host_pattern_matches(allow->host, host, port) &&
            (port != 0 || !host_rule_denying(policy, KEY_DENY_HOST, host, allow->host->port)))
            return verdict_allow(allow, SAY(HOST_LISTED));
        on_other_port = true;
    }
    const struct rule *grant = request_rule_granting(policy, host, port);
    if (grant)
        return verdict_allow(grant, SAY(REQUEST_RULE_ALLOWS));
    bool locked = policy_is_on(policy, KEY_LOCK_DOMAINS);
    struct verdict verdict =
        verdict_deny(NULL, SAY(HOST_NOT_LISTED), locked ? KEY_NONE : KEY_ALLOW_HOST);
    if (locked)
        verdict.hint = SAY(ONLY_MANAGED_SETTINGS);
    else if (on_other_port)
        verdict.hint = SAY(ALLOWED_ON_ANOTHER_PORT);
    if (policy_is_on(policy, KEY_ASK) && !policy_is_on(policy, KEY_STRICT_ALLOWLIST))
        verdict.outcome = OUTCOME_ASK;
    return verdict;
}

struct verdict verdict_host_port(const struct policy *policy, uint16_t port)
{
    static const struct host names[] = {
        {HOST_NAME, {0}, "localhost"},
        {HOST_IPV4, {127, 0, 0, 1}, "127.0.0.1"},
        {HOST_IPV6, {[15] = 1}, "::1"},
    };
    for_each_in (name, names) {
        const struct rule *deny = host_rule_denying(policy, KEY_DENY_HOST, name, port);
        if (deny)
            return on_deny_list(deny);
    }
    for_each_rule (rule, policy, KEY_ALLOW_HOST_PORT) {
        if (rule->number == port)
            return verdict_allow(rule, SAY(PORT_LISTED));
    }
    return verdict_deny(NULL, SAY(PORT_NOT_LISTED), KEY_ALLOW_HOST_PORT);
}
