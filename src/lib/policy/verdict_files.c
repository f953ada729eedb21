/* Reads and Unix sockets. */
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/verdict.h"

/* How much of `path` an allow names. A final bare star names nothing, so that one after `~` opens
 * no more than `~` does. */
static ptrdiff_t named_length(const struct rule *allow, const char *path)
{
    ptrdiff_t len = rule_cover_length(allow, path);
    if (len <= 0 || !allow->glob || !streq(path_name(allow->real), "*"))
        return len;
    const char *tail = glob_tail(allow->real);
    const char *named = path;
    for (const char *at = allow->real; at < tail; at++) {
        if (*at == '/')
            named = strchrnul(named + 1, '/');
    }
    return named - path;
}

static bool is_final(const struct rule *deny)
{
    return deny->origin.layer == LAYER_MANAGED || json_object_get(deny->detail, "final");
}

/* One of the rules that together stand for a deny of the root. */
static bool is_part_of_root(const struct rule *deny)
{
    return json_object_get(deny->detail, "wholeDisk") != NULL;
}

static bool grant_may_reopen(const struct policy *policy, const struct rule *grant,
                             const struct rule *deny)
{
    if (grant->glob)
        return false;
    /* The workspace follows the current directory, which must not open a store by entering it. */
    bool is_wide = is_part_of_root(deny) || (policy->home && rule_covers(deny, policy->home));
    if (grant->origin.layer == LAYER_DEFAULT)
        return is_wide;
    if (is_wide && json_object_get(grant->detail, "ownState"))
        return true;
    if (grant->origin.layer != LAYER_MANAGED && policy_is_on(policy, KEY_LOCK_READ))
        return false;
    return grant->origin.layer >= deny->origin.layer;
}

static const struct rule *find_reopening(const struct policy *policy,
                                         const struct read_rules *rules, const struct rule *deny,
                                         ptrdiff_t denied, const char *path)
{
    if (is_final(deny))
        return NULL;
    denied = is_part_of_root(deny) ? 0 : denied;
    for (size_t i = 0; i < rules->allows.count; i++) {
        const struct rule *allow = &rules->allows.rules[i];
        if (allow->origin.layer >= deny->origin.layer && named_length(allow, path) >= denied)
            return allow;
    }
    for (size_t i = 0; i < rules->grants.count; i++) {
        const struct rule *grant = &rules->grants.rules[i];
        if (rule_cover_length(grant, path) > denied && grant_may_reopen(policy, grant, deny))
            return grant;
    }
    return NULL;
}

static struct read_rules all_read_rules(const struct policy *policy)
{
    return (struct read_rules){policy->lists[KEY_DENY_READ], policy->lists[KEY_ALLOW_READ],
                               policy->lists[KEY_ALLOW_WRITE]};
}

bool read_deny_holds(const struct policy *policy, const struct rule *deny, const char *path)
{
    struct read_rules rules = all_read_rules(policy);
    ptrdiff_t denied = rule_cover_length(deny, path);
    return denied >= 0 && !find_reopening(policy, &rules, deny, denied, path);
}

struct verdict verdict_read(const struct policy *policy, const char *path)
{
    struct read_rules rules = all_read_rules(policy);
    return verdict_read_among(policy, &rules, path);
}

struct verdict verdict_read_among(const struct policy *policy, const struct read_rules *rules,
                                  const char *path)
{
    const struct rule *holding = NULL;
    const struct rule *reopening = NULL;
    for (size_t i = 0; i < rules->denies.count; i++) {
        const struct rule *deny = &rules->denies.rules[i];
        ptrdiff_t denied = rule_cover_length(deny, path);
        if (denied < 0)
            continue;
        const struct rule *allow = find_reopening(policy, rules, deny, denied, path);
        if (allow)
            reopening = allow;
        else if (!holding || !is_final(holding))
            holding = deny;
    }
    if (holding) {
        bool fixed = is_final(holding) || policy_is_on(policy, KEY_LOCK_READ);
        return verdict_deny(holding, SAY(PATH_HIDDEN), fixed ? KEY_NONE : KEY_ALLOW_READ);
    }
    return verdict_allow(reopening, reopening ? SAY(PATH_REOPENED) : SAY(NO_RULE_HIDES));
}

struct verdict verdict_seen(const struct policy *policy, const char *path)
{
    const struct area *area = layout_find(&policy->layout, path);
    if (area->kind == AREA_COPY)
        return verdict_allow(NULL, SAY(COMMAND_READS_COPY));
    struct verdict verdict = verdict_read(policy, path);
    if (!verdict_allows(&verdict) || area->kind == AREA_HOST || area->kind == AREA_CACHE ||
        area->kind == AREA_LINK || streq(area->path, "/tmp") || streq(area->path, "/dev/shm"))
        return verdict;
    return verdict_deny(NULL, ABSENT_REASON,
                        policy_is_on(policy, KEY_LOCK_READ) ? KEY_NONE : KEY_ALLOW_READ);
}

static bool names_socket(const struct rule *rule, const char *address)
{
    if (address[0] != '@')
        return rule_covers(rule, address);
    if (rule->text[0] != '@')
        return false;
    return rule->glob ? glob_match_name(rule->text, address, false) : streq(rule->text, address);
}

static struct verdict by_socket_rules(const struct policy *policy, const char *address)
{
    for_each_rule (rule, policy, KEY_ALLOW_SOCKET) {
        if (names_socket(rule, address))
            return verdict_allow(rule, SAY(SOCKET_LISTED));
    }
    if (policy_is_on(policy, KEY_ALLOW_ALL_SOCKETS))
        return verdict_allow(policy_get(policy, KEY_ALLOW_ALL_SOCKETS), SAY(ALL_SOCKETS_ALLOWED));
    return verdict_deny(NULL, SAY(SOCKET_NOT_LISTED), KEY_ALLOW_SOCKET);
}

struct verdict verdict_socket(const struct policy *policy, const char *address)
{
    struct verdict listed = by_socket_rules(policy, address);
    if (address[0] == '@' || !verdict_allows(&listed))
        return listed;
    struct verdict read = verdict_read(policy, address);
    return verdict_allows(&read) ? listed : read;
}
