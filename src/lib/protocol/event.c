#include "lib/protocol/event.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/keys.h"
#include "lib/protocol/msg.h"

#include <sys/stat.h>

static const char *const outcome_names[] = {
    [OUTCOME_DENY] = "deny",
    [OUTCOME_ALLOW] = "allow",
    [OUTCOME_REPORT] = "report",
    [OUTCOME_ASK] = "ask",
};

static void set_text(json_t *object, const char *field, const char *text)
{
    if (text)
        (void)json_object_set_new(object, field, json_from_text(text));
}

const char *event_text(const json_t *event, const char *field)
{
    const char *text = json_text(event, field);
    return text ? text : "";
}

char *event_headline(const json_t *event)
{
    return xasprintf("%s %s %s", streq(event_text(event, "outcome"), "deny") ? "refused" : "failed",
                     event_text(event, "kind"), event_text(event, "target"));
}

void event_quote_path(struct buf *out, const char *path)
{
    for (; *path; path++)
        buf_printf(out, strchr("*?[", *path) ? "[%c]" : "%c", *path);
}

char *event_unquote_path(const char *value)
{
    autobuf struct buf path = {0};
    for (; *value; value++) {
        bool quoted = value[0] == '[' && value[1] && value[2] == ']';
        buf_add_char(&path, value[quoted]);
        value += quoted ? 2 : 0;
    }
    return xstrdup(buf_text(&path));
}

/* Adds the value that makes the flag of `key` name exactly this target. */
static void add_flag_value(struct buf *out, enum key key, const char *target)
{
    enum key_type type = key_type(key);
    const char *authority = strstr(target, "://");
    const char *colon = strrchr(target, ':');
    if (target[0] == '/') {
        event_quote_path(out, target);
    } else if (type == TYPE_HOST && authority) {
        buf_add(out, authority + 3, strcspn(authority + 3, "/?"));
    } else {
        buf_add_text(out, type == TYPE_PORT && colon ? colon + 1 : target);
    }
}

void event_add_fix(json_t *event, enum key key, const char *value)
{
    const char *flag = key == KEY_NONE ? NULL : key_flag(key);
    if (!flag)
        return;
    if (!json_object_get(event, "flags"))
        (void)json_object_set_new(event, "flags", json_array());
    json_t *flags = json_object_get(event, "flags");
    autobuf struct buf fix = {0};
    const char *earlier = event_text(event, "fix");
    buf_printf(&fix, "%s%s%s", earlier, *earlier ? " " : "", flag);
    (void)json_array_append_new(flags, json_string(flag));
    if (key_type(key) != TYPE_BOOL) {
        autobuf struct buf argument = {0};
        add_flag_value(&argument, key, value);
        (void)json_array_append_new(flags, json_from_text(buf_text(&argument)));
        buf_add_char(&fix, ' ');
        text_shell_quote(&fix, buf_text(&argument));
    }
    set_text(event, "fix", buf_text(&fix));
}

static bool suggests(const json_t *event, enum key key)
{
    size_t index = 0;
    const json_t *word = NULL;
    json_array_foreach (json_object_get(event, "flags"), index, word) {
        if (json_is_string(word) && streq(json_string_value(word), key_flag(key)))
            return true;
    }
    return false;
}

static void fix_by_settings(json_t *event)
{
    const json_t *flags = json_object_get(event, "flags");
    autobuf struct buf fix = {0};
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *flag = json_string_value(json_array_get(flags, i));
        enum key key = KEY_NONE + 1;
        while (flag && key < KEY_END && !(key_flag(key) && streq(key_flag(key), flag)))
            key++;
        if (!flag || key == KEY_END)
            continue;
        const char *value =
            key_type(key) == TYPE_BOOL ? NULL : json_string_value(json_array_get(flags, ++i));
        buf_printf(&fix, "%s%s ", fix.len ? " and " : "", key_place(key));
        buf_printf(&fix, value ? "\"%s\"" : "%s", value ? value : "true");
    }
    if (fix.len == 0)
        return;
    buf_add_text(&fix, " in the settings");
    set_text(event, "fix", fix.data);
}

static bool suggests_locked(const json_t *event, enum key lock)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        if (lock_covers(lock, key) && key_flag(key) && suggests(event, key))
            return true;
    }
    return false;
}

void event_respect_locks(json_t *event, const struct policy *policy)
{
    for (enum key key = KEY_LOCK_WRITE; key_is_managed_only(key); key++) {
        if (!policy_is_on(policy, key) || !suggests_locked(event, key))
            continue;
        autofree char *lock = rule_describe(policy_get(policy, key));
        const char *earlier = event_text(event, "hint");
        autofree char *hint = xasprintf("%s%sonly an administrator can allow it, because of %s",
                                        earlier, *earlier ? "; " : "", lock);
        set_text(event, "hint", hint);
        (void)json_object_del(event, "flags");
        (void)json_object_del(event, "fix");
    }
    if (policy->takes_no_flags)
        fix_by_settings(event);
}

static json_t *rule_json(const struct rule *rule)
{
    json_t *object = json_object();
    autofree char *description = rule_describe(rule);
    set_text(object, "key", rule->origin.key);
    set_text(object, "value", rule->text);
    set_text(object, "file", rule->origin.file);
    set_text(object, "text", description);
    return object;
}

static json_t *event_with(const char *kind, const char *target, const char *outcome,
                          const char *reason)
{
    json_t *event = json_object();
    set_text(event, "kind", kind);
    set_text(event, "target", target);
    set_text(event, "outcome", outcome);
    set_text(event, "reason", reason);
    return event;
}

json_t *event_verdict(const char *kind, const char *target, const struct verdict *verdict)
{
    json_t *event = event_with(kind, target, outcome_names[verdict->outcome], verdict->reason);
    if (verdict->rule)
        (void)json_object_set_new(event, "rule", rule_json(verdict->rule));
    if (!verdict_allows(verdict))
        event_add_fix(event, verdict->remedy, target);
    set_text(event, "hint", verdict->hint);
    return event;
}

json_t *event_failure(const char *kind, const char *target, const char *reason)
{
    return event_with(kind, target, "fail", reason);
}

void event_send(int socket, json_t *event)
{
    /* A send fails only when the launcher is gone, and then the run is ending. */
    if (socket >= 0 && msg_send_json(socket, MSG_EVENT, event) < 0)
        errno = 0;
    json_decref(event);
}

bool event_matters(const json_t *event)
{
    if (!json_object_get(event, UNSEEN_FIELD))
        return true;
    const char *target = event_text(event, "target");
    const char *operation = event_text(event, "operation");
    struct stat status;
    if (lstat(target, &status) == 0)
        return !streq(operation, "mkdir");
    autofree char *parent = target[0] == '/' ? path_parent(target) : NULL;
    bool needs_file = !*operation || streq(operation, "remove") || streq(operation, "metadata");
    return parent && !needs_file && access(parent, F_OK) == 0;
}
