#include "lib/protocol/advice.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/stat.h>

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
    } else if (key == KEY_SSH && ends_with(target, ":22")) {
        buf_add(out, target, (size_t)(colon - target));
    } else if (type == TYPE_HOST && authority) {
        buf_add(out, authority + 3, strcspn(authority + 3, "/?"));
    } else {
        buf_add_text(out, type == TYPE_PORT && colon ? colon + 1 : target);
    }
}

static enum key key_of_flag(const char *flag)
{
    for (enum key key = KEY_NONE + 1; flag && key < KEY_END; key++) {
        if (key_flag(key) && streq(key_flag(key), flag))
            return key;
    }
    return KEY_NONE;
}

static const char *const allow_words[KEY_END] = {
    [KEY_ALLOW_READ] = "read",           [KEY_ALLOW_WRITE] = "write", [KEY_ALLOW_HOST] = "connect",
    [KEY_ALLOW_HOST_PORT] = "host-port", [KEY_PUBLISH] = "publish",   [KEY_SSH] = "ssh",
    [KEY_SIGN_COMMITS] = "sign-commits"};

enum key allow_key_of(const char *word)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        if (allow_words[key] && streq(allow_words[key], word))
            return key;
    }
    return KEY_NONE;
}

static void add_allow_line(json_t *event)
{
    const json_t *flags = json_object_get(event, "flags");
    autobuf struct buf line = {0};
    for (size_t i = 0; i < json_array_size(flags); i++) {
        enum key key = key_of_flag(json_string_value(json_array_get(flags, i)));
        if (!allow_words[key])
            return;
        buf_printf(&line, "%sbawn allow %s", line.len ? " && " : "", allow_words[key]);
        if (key_type(key) == TYPE_BOOL)
            continue;
        buf_add_char(&line, ' ');
        text_shell_quote(&line, json_string_value(json_array_get(flags, ++i)));
    }
    event_set_text(event, "allow", line.data);
}

static void add_fix(json_t *event, enum key key, const char *value)
{
    const char *flag = key == KEY_NONE ? NULL : key_flag(key);
    if (!flag)
        return;
    json_t *flags = json_list(event, "flags");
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
    event_set_text(event, "fix", buf_text(&fix));
}

static bool suggests(const json_t *event, enum key key)
{
    for_each_json (word, json_object_get(event, "flags")) {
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
        enum key key = key_of_flag(json_string_value(json_array_get(flags, i)));
        if (key == KEY_NONE)
            continue;
        const char *value =
            key_type(key) == TYPE_BOOL ? NULL : json_string_value(json_array_get(flags, ++i));
        buf_printf(&fix, "%s%s ", fix.len ? " and " : "", key_place(key));
        buf_printf(&fix, value ? "\"%s\"" : "%s", value ? value : "true");
    }
    if (fix.len == 0)
        return;
    buf_add_text(&fix, " in the settings");
    event_set_text(event, "fix", fix.data);
}

static bool suggests_locked(const json_t *event, enum key lock)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        if (lock_covers(lock, key) && key_flag(key) && suggests(event, key))
            return true;
    }
    return false;
}

static void advise_restore(json_t *event)
{
    const char *path = event_text(event, "target");
    autofree char *parent = path_parent(path[0] == '/' ? path : "/");
    autobuf struct buf hint = {0};
    buf_add_text(&hint, "outside the sandbox, review `git diff` and run: git -C ");
    text_shell_quote(&hint, parent);
    buf_add_text(&hint, " restore -- ");
    text_shell_quote(&hint, path_name(path));
    buf_add_text(&hint, " (or delete it, if git no longer tracks it)");
    event_set_text(event, "hint", hint.data);
}

static void expand_field(json_t *event, const char *field)
{
    autofree char *text = phrase_expand(event_text(event, field));
    if (event_text(event, field)[0] == '@')
        event_set_text(event, field, text);
}

void event_advise(json_t *event, const struct policy *policy)
{
    expand_field(event, "reason");
    expand_field(event, "hint");
    const json_t *remedies = json_object_get(event, REMEDIES_FIELD);
    for (size_t i = 0; i < json_array_size(remedies); i++) {
        json_int_t key = json_integer_value(json_array_get(json_array_get(remedies, i), 0));
        const char *value = json_string_value(json_array_get(json_array_get(remedies, i), 1));
        if (key > KEY_NONE && key < KEY_END && value)
            add_fix(event, (enum key)key, value);
    }
    (void)json_object_del(event, REMEDIES_FIELD);
    if (json_is_true(json_object_get(event, "stale")))
        advise_restore(event);
    for (enum key key = KEY_LOCK_WRITE; key_is_managed_only(key); key++) {
        if (!policy_is_on(policy, key) || !suggests_locked(event, key))
            continue;
        autofree char *lock = rule_describe(policy_get(policy, key));
        const char *earlier = event_text(event, "hint");
        autofree char *hint = xasprintf("%s%sonly an administrator can allow it, because of %s",
                                        earlier, *earlier ? "; " : "", lock);
        event_set_text(event, "hint", hint);
        (void)json_object_del(event, "flags");
        (void)json_object_del(event, "fix");
    }
    if (!policy->as_srt)
        add_allow_line(event);
    if (policy->takes_no_flags)
        fix_by_settings(event);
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
