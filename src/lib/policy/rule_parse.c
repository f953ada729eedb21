/* One rule, from text. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/policy.h"
#include "lib/policy/units.h"

#include <limits.h>

static int parse_path(struct rule *rule, struct error *err)
{
    enum key_type type = key_type(rule->key);
    bool abstract = type == TYPE_SOCKET && rule->text[0] == '@';
    if (rule->text[0] != '/' && !abstract)
        return fail(err, "expected an absolute path");
    if (strlen(rule->text) >= PATH_MAX)
        return fail(err, "a path has at most %d bytes", PATH_MAX - 1);
    if (!abstract)
        path_clean(rule->text);
    rule->real = xstrdup(rule->text);
    rule->glob = type != TYPE_FILE && glob_has_wildcard(rule->text);
    return rule->glob && !abstract ? glob_check(rule->text, err) : 0;
}

static int parse_host(struct rule *rule, struct error *err)
{
    rule->host = xmalloc(sizeof *rule->host);
    if (host_pattern_parse(rule->text, rule->host, err) < 0)
        return -1;
    free(rule->text);
    rule->text = host_pattern_format(rule->host);
    return 0;
}

static int parse_count(struct rule *rule, uint64_t most, struct error *err)
{
    if (!parse_uint(rule->text, most, &rule->number) || rule->number == 0)
        return fail(err, "expected a whole number from 1 to %ju", (uintmax_t)most);
    return 0;
}

uint16_t rule_inner_port(const struct rule *rule)
{
    const char *colon = strchr(rule->text, ':');
    uint64_t port = 0;
    return parse_uint(colon ? colon + 1 : rule->text, UINT16_MAX, &port) ? (uint16_t)port : 0;
}

static int parse_port(struct rule *rule, struct error *err)
{
    const char *colon = strchr(rule->text, ':');
    if (!colon || rule->key != KEY_PUBLISH) {
        if (parse_count(rule, UINT16_MAX, err) == 0)
            return 0;
        return colon ? fail_with_fix(err, "give the port alone: it is the same inside and outside")
                     : -1;
    }
    autofree char *outer = xstrndup(rule->text, (size_t)(colon - rule->text));
    if (parse_uint(outer, UINT16_MAX, &rule->number) && rule->number && rule_inner_port(rule))
        return 0;
    return fail(err, "expected PORT or HOST_PORT:PORT, each a whole number from 1 to %d",
                UINT16_MAX);
}

static int parse_value(struct rule *rule, struct error *err)
{
    const char *text = rule->text;
    if (key_is_limit(rule->key) && streq(text, "none")) {
        rule->number = NO_LIMIT;
        return 0;
    }
    switch (key_type(rule->key)) {
    case TYPE_PATH:
    case TYPE_FILE:
    case TYPE_SOCKET:
        return parse_path(rule, err);
    case TYPE_HOST:
        return parse_host(rule, err);
    case TYPE_PORT:
        return parse_port(rule, err);
    case TYPE_COUNT:
        return parse_count(rule, INT32_MAX, err);
    case TYPE_SIZE:
        return parse_size(text, &rule->number, err);
    case TYPE_DURATION:
        return parse_duration(text, &rule->number, err);
    case TYPE_DECIMAL:
        return parse_decimal(text, &rule->number, err);
    case TYPE_BOOL:
        rule->number = streq(text, "true");
        return rule->number || streq(text, "false") ? 0 : fail(err, "expected true or false");
    case TYPE_NAME:
        rule->glob = glob_has_wildcard(text);
        return *text && !strchr(text, '=') ? 0 : fail(err, "expected the name of a variable");
    case TYPE_ASSIGNMENT:
        if (*text != '=' && strchr(text, '='))
            return 0;
        error_set(err, 0, "expected NAME=VALUE");
        return fail_with_fix(err, "to keep a variable that you already have, use --pass-env NAME");
    case TYPE_TEXT:
        return *text ? 0 : fail(err, "the value is empty");
    default:
        return 0;
    }
}

int rule_parse(enum key key, const char *text, struct rule *rule, struct error *err)
{
    rule->key = key;
    rule->text = xstrdup(text);
    if (parse_value(rule, err) == 0)
        return 0;
    rule_free(rule);
    return -1;
}
