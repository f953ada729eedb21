#include "tools/firewall/targets.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/loopback.h"
#include "lib/policy/verdict.h"

enum {
    IPV4_BITS = 32,
    IPV6_BITS = 128,
};

static void add_range(struct targets *targets, const struct host *address, unsigned bits)
{
    strv_printf(address->kind == HOST_IPV4 ? &targets->ipv4 : &targets->ipv6, "%s/%u",
                address->text, bits);
}

static void add_pattern(struct targets *targets, const struct host_pattern *pattern)
{
    if (pattern->kind == PATTERN_RANGE)
        add_range(targets, &pattern->host, pattern->prefix_bits);
    if (pattern->kind == PATTERN_ANY) {
        strv_add(&targets->ipv4, "0.0.0.0/0");
        strv_add(&targets->ipv6, "::/0");
    }
}

static void add_request_rule(struct targets *targets, const struct rule *rule)
{
    for_each_json (path, json_object_get(rule->detail, "path")) {
        const char *entry = json_string_value(path);
        autofree char *host = xstrndup(entry, strcspn(entry, "/"));
        struct host_pattern pattern;
        struct error ignored;
        if (host_pattern_parse(host, &pattern, &ignored) == 0)
            add_pattern(targets, &pattern);
    }
}

void targets_add_rules(struct targets *targets, const struct policy *policy)
{
    for_each_rule (rule, policy, KEY_ALLOW_HOST)
        add_pattern(targets, rule->host);
    for_each_rule (rule, policy, KEY_REQUEST_ALLOW_READ)
        add_request_rule(targets, rule);
    for_each_rule (rule, policy, KEY_REQUEST_ALLOW_WRITE)
        add_request_rule(targets, rule);
}

/* Replaces `words` by those of the next line, up to any comment. */
static bool next_line(struct cursor *text, struct strv *words)
{
    struct cursor line;
    strv_free(words);
    if (text->left == 0 ||
        (!cursor_until(text, '\n', &line) && !cursor_take(text, text->left, &line)))
        return false;
    autofree char *copy = xstrndup((const char *)line.at, line.left);
    copy[strcspn(copy, "#")] = '\0';
    strv_split(words, copy, " \t\r");
    return true;
}

static bool parse_word(const char *word, bool is_name, struct host *host)
{
    struct error ignored;
    return host_parse(word, strlen(word), host, &ignored) == 0 &&
           (host->kind == HOST_NAME) == is_name;
}

void targets_add_hosts(struct targets *targets, const struct policy *policy, struct cursor text)
{
    autostrv struct strv words = {0};
    while (next_line(&text, &words)) {
        struct alias_entry entry;
        if (words.count < 2 || !parse_word(words.items[0], false, &entry.address) ||
            host_is_loopback(&entry.address))
            continue;
        for (size_t i = 1; i < words.count; i++) {
            if (!parse_word(words.items[i], true, &entry.name) ||
                verdict_connect(policy, &entry.name, 0).outcome != OUTCOME_ALLOW)
                continue;
            add_range(targets, &entry.address,
                      entry.address.kind == HOST_IPV4 ? IPV4_BITS : IPV6_BITS);
            (void)array_add(targets->aliases, targets->alias_count, entry);
        }
    }
}

void targets_free(struct targets *targets)
{
    strv_free(&targets->ipv4);
    strv_free(&targets->ipv6);
    free(targets->aliases);
}

void targets_name_servers(struct cursor text, struct strv *servers)
{
    autostrv struct strv words = {0};
    while (next_line(&text, &words)) {
        struct host address;
        if (words.count >= 2 && streq(words.items[0], "nameserver") &&
            parse_word(words.items[1], false, &address))
            strv_add(servers, address.text);
    }
}
