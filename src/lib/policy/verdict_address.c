/* The addresses that an allowed host resolves to. */
#include "lib/base/text.h"
#include "lib/policy/request.h"
#include "lib/policy/verdict.h"

struct range {
    enum host_kind kind;
    uint8_t prefix[16];
    uint8_t bits;
    const char *reason;
};

static const char *const loopback = SAY(RESOLVED_LOOPBACK_ADDRESS);
static const char *const unspecified = SAY(RESOLVED_UNSPECIFIED_ADDRESS);
static const char *const link_local = SAY(RESOLVED_LINK_LOCAL);
static const char *const multicast = SAY(RESOLVED_MULTICAST_ADDRESS);
static const char *const metadata = SAY(RESOLVED_CLOUD_METADATA);

static const struct range refused_ranges[] = {
    {HOST_IPV4, {127}, 8, loopback},
    {HOST_IPV4, {0}, 8, unspecified},
    {HOST_IPV4, {169, 254}, 16, link_local},
    {HOST_IPV4, {224}, 4, multicast},
    {HOST_IPV4, {255, 255, 255, 255}, 32, SAY(RESOLVED_BROADCAST_ADDRESS)},
    {HOST_IPV4, {100, 100, 100, 200}, 32, metadata},
    {HOST_IPV4, {168, 63, 129, 16}, 32, metadata},
    {HOST_IPV4, {192, 0, 0, 192}, 32, metadata},
    {HOST_IPV6, {[15] = 1}, 128, loopback},
    {HOST_IPV6, {0}, 128, unspecified},
    {HOST_IPV6, {0xfe, 0x80}, 10, link_local},
    {HOST_IPV6, {0xff}, 8, multicast},
    {HOST_IPV6, {0xfd, 0x00, 0x0e, 0xc2}, 32, metadata},
    {HOST_IPV6, {0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54}, 128, metadata},
    {HOST_IPV6, {0xfd, 0x00, 0x00, 0xc1, [12] = 0xa9, 0xfe, 0xa9, 0xfe}, 128, metadata},
    {HOST_IPV6, {0xfd, 0x00, 0x00, 0x42, [15] = 0x42}, 128, metadata},
    {HOST_IPV6, {0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe, [15] = 1}, 128, metadata},
    {HOST_IPV6, {0xfd, 0x00, 0x01, 0x00, [12] = 0x01, 0x00, 0x02, 0x00}, 128, metadata},
};

static const char *const private_network = SAY(RESOLVED_PRIVATE_ADDRESS);

static const struct range private_ranges[] = {
    {HOST_IPV4, {10}, 8, private_network},
    {HOST_IPV4, {172, 16}, 12, private_network},
    {HOST_IPV4, {192, 168}, 16, private_network},
    {HOST_IPV4, {100, 64}, 10, private_network}, /* carriers, and overlays such as Tailscale */
    {HOST_IPV6, {0xfc}, 7, private_network},
    {HOST_IPV6, {0xfe, 0xc0}, 10, private_network},
};

static const char *reason_in(const struct range *ranges, size_t count, const struct host *address)
{
    for (const struct range *range = ranges; range < ranges + count; range++) {
        if (range->kind == address->kind && host_has_prefix(address, range->prefix, range->bits))
            return range->reason;
    }
    return NULL;
}

static const char *refused_because(const struct host *address)
{
    return reason_in(refused_ranges, ARRAY_LEN(refused_ranges), address);
}

/* The IPv4 address that a translator or a tunnel would deliver an IPv6 address to. */
static bool find_embedded(const struct host *address, struct host *embedded)
{
    static const struct {
        uint8_t prefix[12];
        uint8_t bits;
        uint8_t offset;
    } forms[] = {
        {{0}, 96, 12},                                  /* IPv4-compatible */
        {{[8] = 0xff, 0xff}, 96, 12},                   /* IPv4-translated */
        {{0x00, 0x64, 0xff, 0x9b}, 96, 12},             /* NAT64 */
        {{0x00, 0x64, 0xff, 0x9b, 0x00, 0x01}, 48, 12}, /* local NAT64 */
        {{0x20, 0x02}, 16, 2},                          /* 6to4 */
    };
    for (size_t i = 0; address->kind == HOST_IPV6 && i < ARRAY_LEN(forms); i++) {
        if (host_has_prefix(address, forms[i].prefix, forms[i].bits)) {
            host_from_bytes(address->address + forms[i].offset, 4, embedded);
            return true;
        }
    }
    return false;
}

/* Only a rule for this very address counts: a wide range must not open a metadata service. */
static const struct rule *find_literal(const struct policy *policy, const struct host *address,
                                       uint16_t port)
{
    const struct rule *found = NULL;
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        if (host_pattern_is_single(rule->host) && host_pattern_matches(rule->host, address, port))
            found = rule;
    }
    return found;
}

static const struct rule *find_address_deny(const struct policy *policy, const struct host *address,
                                            uint16_t port, const struct rule *literal)
{
    const struct rule *deny = host_rule_denying(policy, KEY_DENY_HOST, address, port);
    if (deny)
        return deny;
    deny = host_rule_denying(policy, KEY_DENY_ADDRESS, address, port);
    return deny && literal && literal->origin.layer >= deny->origin.layer ? NULL : deny;
}

/* An allowed host that is the machine's loopback opens its ports, which have their own lock. */
static bool may_open_ports(const struct policy *policy, const struct rule *rule)
{
    return rule->origin.layer == LAYER_MANAGED || !policy_is_on(policy, KEY_LOCK_PORTS);
}

/* A name under localhost may be loopback, unless it is allowed only by a rule for every host. */
static bool may_be_loopback(const struct policy *policy, const struct host *host, uint16_t port)
{
    if (!streq(host->text, "localhost") && !ends_with(host->text, ".localhost"))
        return false;
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        if (rule->host->kind != PATTERN_ANY && host_pattern_matches(rule->host, host, port) &&
            may_open_ports(policy, rule))
            return true;
    }
    return false;
}

/* Whoever can add a name beneath a wildcard can point it at the user's own network. A host that no
 * rule allows has come this far because the user approved that very name. */
static bool is_private_by_wildcard(const struct policy *policy, const struct host *host,
                                   uint16_t port, const struct host *address)
{
    struct host embedded;
    const struct host *reached = find_embedded(address, &embedded) ? &embedded : address;
    if (policy->as_srt || !reason_in(private_ranges, ARRAY_LEN(private_ranges), reached))
        return false;
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        const struct host_pattern *pattern = rule->host;
        if ((pattern->kind == PATTERN_EXACT || pattern->kind == PATTERN_RANGE) &&
            (host_pattern_matches(pattern, host, port) ||
             host_pattern_matches(pattern, reached, port)))
            return false;
    }
    return !request_rule_spells_out(policy, host, port) &&
           verdict_connect(policy, host, port).outcome != OUTCOME_ASK;
}

struct verdict verdict_address(const struct policy *policy, const struct host *host, uint16_t port,
                               const struct host *address, bool own)
{
    const struct rule *literal = find_literal(policy, address, port);
    const struct rule *deny = find_address_deny(policy, address, port, literal);
    const char *reason = refused_because(address);
    struct host embedded;
    if (!reason && !deny && find_embedded(address, &embedded)) {
        deny = find_address_deny(policy, &embedded, port, literal);
        reason = refused_because(&embedded);
    }
    if (deny)
        return verdict_deny(deny, SAY(RESOLVED_DENIED_ADDRESS), KEY_NONE);
    bool is_local = reason == loopback || reason == unspecified;
    if (literal && (!is_local || may_open_ports(policy, literal)))
        return verdict_allow(literal, SAY(ADDRESS_LISTED));
    if (reason == loopback && may_be_loopback(policy, host, port))
        return verdict_allow(NULL, SAY(LOCALHOST_LISTED));
    if (is_local && policy_is_on(policy, KEY_LOCK_PORTS))
        return verdict_deny(policy_get(policy, KEY_LOCK_PORTS), reason, KEY_NONE);
    if (!reason && own)
        reason = SAY(RESOLVED_OWN_ADDRESS);
    const char *hint =
        policy->takes_no_flags ? SAY(INTENDED_ADD_ADDRESS) : SAY(INTENDED_ALLOW_ADDRESS);
    if (reason)
        return (struct verdict){.reason = reason, .hint = hint};
    if (!is_private_by_wildcard(policy, host, port, address))
        return verdict_allow(NULL, SAY(ADDRESS_IN_NO_REFUSED_RANGE));
    enum key remedy = policy_is_on(policy, KEY_LOCK_DOMAINS) ? KEY_NONE : KEY_ALLOW_HOST;
    return (struct verdict){
        .reason = private_network, .remedy = remedy, .hint = SAY(ALLOW_NAME_ITSELF)};
}
