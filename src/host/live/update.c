#include "host/live/update.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/policy_codec.h"
#include "lib/protocol/stream.h"

/* The fields that srt's updates can change in an object which the run began with. */
static const struct live_key {
    enum key key;
    const char *fields[3];
} live_keys[] = {
    {KEY_MITM_PROXY, {"domains"}},
    {KEY_TLS_TERMINATE, {"maxTunnels", "handshakeTimeoutMs"}},
};

static bool is_from_update(const struct rule *rule)
{
    return rule && rule->origin.file && streq(rule->origin.file, ORIGIN_INLINE_FILE);
}

/* The user's files are not read again: one may have been a pipe, or be half edited. The agents'
 * are, because their managed settings can hold locks. */
static int load(const struct settings_request *request, const struct policy *first,
                const char *document, struct policy *fresh, struct error *err)
{
    struct settings_request alone = {.base = BASE_SRT,
                                     .tools = request->tools,
                                     .workspace = request->workspace,
                                     .document = document,
                                     .etc = request->etc};
    for_each_rule (loss, first, KEY_ALLOW_WEAKER)
        settings_request_add(&alone, KEY_ALLOW_WEAKER, loss->text);
    int result = settings_load(&alone, fresh, err);
    free(alone.flags);
    return result;
}

static int refuse_fixed_keys(const struct policy *fresh, struct error *err)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, fresh, key) {
            if (!key_is_live(key) && is_from_update(rule))
                return fail(err, "%s cannot change during a run", key_place(key));
        }
    }
    return 0;
}

static void move_rules(struct policy *fresh, struct policy *next, enum key key, bool replace)
{
    for (size_t i = next->lists[key].count; replace && i-- > 0;) {
        if (next->lists[key].rules[i].origin.layer == LAYER_NAMED)
            policy_remove(next, key, i);
    }
    for (size_t i = 0; i < fresh->lists[key].count; i++) {
        if (is_from_update(&fresh->lists[key].rules[i]))
            policy_add(next, &fresh->lists[key].rules[i]);
    }
}

static void copy_fields(const struct policy *fresh, struct policy *next,
                        const struct live_key *live)
{
    const struct rule *from = policy_get(fresh, live->key);
    struct rule_list *list = &next->lists[live->key];
    struct rule *to = list->count > 0 ? &list->rules[list->count - 1] : NULL;
    if (!is_from_update(from) || !to || to->origin.layer == LAYER_MANAGED)
        return;
    /* The first policy may share this object. */
    autojson json_t *shared = to->detail;
    to->detail = json_copy(shared);
    for (const char *const *field = live->fields; *field; field++) {
        if (json_object_set(to->detail, *field, json_object_get(from->detail, *field)) < 0)
            (void)json_object_del(to->detail, *field);
    }
}

int update_policy(const struct settings_request *request, const struct policy *first,
                  const char *document, struct policy *next, struct error *err)
{
    bool replace = request->base == BASE_SRT;
    autopolicy struct policy fresh = {0};
    autobuf struct buf copy = {0};
    policy_write(&copy, first, FOR_GATEWAY);
    struct cursor bytes = cursor_over(copy.data, copy.len);
    if (load(request, first, document, &fresh, err) < 0 ||
        (!replace && refuse_fixed_keys(&fresh, err) < 0) || policy_read(&bytes, next, err) < 0)
        return -1;
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        if (key_is_live(key))
            move_rules(&fresh, next, key, replace);
    }
    for_each_in (live, live_keys)
        copy_fields(&fresh, next, live);
    for_each_string (note, &fresh.notes) {
        if (strstr(*note, ORIGIN_INLINE_FILE))
            strv_add(&next->notes, *note);
    }
    if (sandbox_needs_ca(first) || !gateway_needs_ca(next))
        return 0;
    policy_free(next);
    error_set(err, 0, "request rules need TLS termination, and this run began without it");
    return fail_with_fix(err, "start the run with --inspect");
}
