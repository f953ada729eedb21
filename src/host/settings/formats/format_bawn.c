/* bawn's own format: the keys of keys.def, and the rest of sandbox-runtime's. */
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request.h"

static const char *const sections[] = {"filesystem",  "network", "credentials",
                                       "environment", "limits",  "git"};

static const char for_macos[] = "has no meaning on Linux";
static const char for_library[] = "only for programs that embed sandbox-runtime";
static const char for_helper[] = "bawn needs no such program";

static const struct field ripgrep[] = {
    {"command", .type = FIELD_TEXT},
    {"args", FIELD_TEXT, .list = true},
    {"argv0", .type = FIELD_TEXT},
    {0},
};

static const struct field seccomp[] = {
    {"applyPath", .type = FIELD_TEXT},
    {"argv0", .type = FIELD_TEXT},
    {0},
};

static int read_filesystem_switch(const struct source *source, const char *place, json_t *value,
                                  struct error *err)
{
    const char *text = json_string_value(value);
    bool open = json_is_true(value) || (text && streq(text, "allow"));
    return open ? source_add_full_access(source, place, err) : 0;
}

/* git takes safe.directory only from protected configuration, which these variables count as. */
static int read_safe_directories(const struct source *source, const char *place, json_t *value,
                                 struct error *err)
{
    enum {
        MOST_INHERITED = 1000
    };
    const char *inherited = getenv("GIT_CONFIG_COUNT");
    for_each_rule (rule, source->loader->policy, KEY_SET_ENV) {
        if (starts_with(rule->text, "GIT_CONFIG_COUNT="))
            inherited = strchr(rule->text, '=') + 1;
    }
    uint64_t count = 0;
    if (inherited && !parse_uint(inherited, MOST_INHERITED, &count))
        count = 0;
    autostrv struct strv assignments = {0};
    for (size_t i = 0; i < 2 * json_array_size(value); i++, count++) {
        const char *directory = json_string_value(json_array_get(value, i / 2));
        strv_printf(&assignments, "GIT_CONFIG_KEY_%ju=safe.directory", (uintmax_t)count);
        strv_printf(&assignments, "GIT_CONFIG_VALUE_%ju=%s%s", (uintmax_t)count, directory,
                    i % 2 ? "/*" : "");
    }
    if (assignments.count > 0)
        strv_printf(&assignments, "GIT_CONFIG_COUNT=%ju", (uintmax_t)count);
    return source_add_each(source, KEY_SET_ENV, place, (const char *const *)assignments.items, err);
}

static int check_reasons(const struct source *source, const char *place, json_t *value,
                         struct error *err)
{
    if (!json_is_object(value))
        return fail_type(source, place, "an object", value, err);
    const char *host;
    json_t *reason;
    json_object_foreach (value, host, reason) {
        autofree char *inner = place_member(place, host);
        if (!json_is_string(reason) && !is_comment_key(host))
            return fail_type(source, inner, "a string", reason, err);
    }
    return 0;
}

/* Settings that are no key of the model. Each is checked, then acted on or noted. */
static const struct extra {
    struct field field;
    const char *note;
    int (*read)(const struct source *source, const char *place, json_t *value, struct error *err);
} extras[] = {
    {{"default", FIELD_TEXT, .choices = "deny"}, NULL, NULL},
    {{"network.default", FIELD_TEXT, .choices = "deny"}, NULL, NULL},
    {{"filesystem.default", FIELD_TEXT, .choices = "deny allow"}, NULL, read_filesystem_switch},
    {{"filesystem.disabled", .type = FIELD_BOOL}, NULL, read_filesystem_switch},
    {{"git.safeDirectories", FIELD_TEXT, .list = true}, NULL, read_safe_directories},
    {{"network.deniedDomainReasons", .type = FIELD_ANY}, NULL, check_reasons},
    {{"network.requireHostMatch", .type = FIELD_BOOL}, "bawn always requires it", NULL},
    {{"network.filterRequest", .type = FIELD_ANY}, for_library, NULL},
    {{"network.ruleCallbacks", .type = FIELD_ANY}, for_library, NULL},
    {{"network.allowPlaintextHeaderSet", .type = FIELD_BOOL}, for_library, NULL},
    {{"network.allowLocalBinding", .type = FIELD_BOOL}, for_macos, NULL},
    {{"network.allowLocalPorts", .type = FIELD_ANY}, for_macos, NULL},
    {{"network.allowMachLookup", FIELD_TEXT, .list = true}, for_macos, NULL},
    {{"allowPty", .type = FIELD_BOOL}, for_macos, NULL},
    {{"allowAppleEvents", .type = FIELD_BOOL}, for_macos, NULL},
    {{"enableWeakerNetworkIsolation", .type = FIELD_BOOL}, for_macos, NULL},
    {{"windows", .type = FIELD_ANY}, for_macos, NULL},
    {{"enableWeakerNestedSandbox", .type = FIELD_BOOL}, "bawn never shares the host's /proc", NULL},
    {{"mandatoryDenySearchDepth", FIELD_INTEGER, .least = 1, .most = 10},
     "bawn needs no search",
     NULL},
    {{"bwrapPath", .type = FIELD_TEXT}, for_helper, NULL},
    {{"socatPath", .type = FIELD_TEXT}, for_helper, NULL},
    {{"javaAgentJarPath", .type = FIELD_TEXT}, for_helper, NULL},
    {{"ripgrep", FIELD_OBJECT, .members = ripgrep}, for_helper, NULL},
    {{"seccomp", FIELD_OBJECT, .members = seccomp}, for_helper, NULL},
};

static int read_extra(const struct source *source, const struct extra *extra, const char *place,
                      json_t *value, struct error *err)
{
    autojson json_t *checked = NULL;
    if (field_read(source, place, &extra->field, value, &checked, err) < 0)
        return -1;
    if (extra->note)
        source_note(source, place, extra->note);
    return extra->read ? extra->read(source, place, checked, err) : 0;
}

static int read_path_object(const struct source *source, enum key key, const char *place,
                            json_t *value, struct error *err)
{
    static const struct field members[] = {
        {"path", FIELD_TEXT, .required = true},
        {"literal", .type = FIELD_BOOL},
        {0},
    };
    if (fields_read(source, place, members, value, NULL, err) < 0)
        return -1;
    return source_add_path(source, key, place, json_text(value, "path"),
                           json_is_true(json_object_get(value, "literal")), NULL, err);
}

static int read_request(const struct source *source, enum key key, const char *place, json_t *value,
                        struct error *err)
{
    struct rule rule = {.key = key};
    if (request_rule_parse(key, value, &rule.text, &rule.detail, err) < 0)
        return fail_located(source, place, err);
    return source_commit(source, place, &rule, err);
}

/* A string, number or truth value as text, or NULL. */
static char *scalar_text(const json_t *value)
{
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    if (json_is_real(value))
        return xasprintf("%.15g", json_real_value(value));
    if (json_is_integer(value))
        return xasprintf("%jd", (intmax_t)json_integer_value(value));
    return json_is_boolean(value) ? xstrdup(json_is_true(value) ? "true" : "false") : NULL;
}

static int read_assignments(const struct source *source, const char *place, json_t *object,
                            struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        autofree char *inner = place_member(place, name);
        autofree char *text = scalar_text(value);
        /* A leading underscore is common in names of variables. */
        if (is_comment_key(name) && (name[0] != '_' || starts_with(name, "_comment")))
            continue;
        if (!text)
            return fail_type(source, inner, "a string", value, err);
        if (strchr(name, '='))
            return fail_at(source, place, err, "the name of a variable has no =");
        autofree char *assignment = xasprintf("%s=%s", name, text);
        if (source_add(source, KEY_SET_ENV, place, assignment, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static bool takes_number(enum key key)
{
    enum key_type type = key_type(key);
    return type == TYPE_PORT || type == TYPE_COUNT || type == TYPE_SIZE || type == TYPE_DURATION ||
           type == TYPE_DECIMAL || key == KEY_USER;
}

/* excludeDomains is a key of its own, so that its entries merge across layers and a flag can add
 * one. */
static int read_termination(const struct source *source, const char *place, json_t *value,
                            struct error *err)
{
    static const char member[] = "excludeDomains";
    json_t *excluded = json_object_get(value, member);
    autojson json_t *rest = json_copy(value);
    autofree char *inner = place_member(place, member);
    (void)json_object_del(rest, member);
    if (object_read(source, KEY_TLS_TERMINATE, place, rest, err) < 0)
        return -1;
    return bawn_key_read(source, KEY_NO_INSPECT, inner, excluded, err);
}

static int read_entry(const struct source *source, enum key key, const char *place, json_t *value,
                      struct error *err)
{
    enum key_type type = key_type(key);
    if (key == KEY_TLS_TERMINATE)
        return read_termination(source, place, value, err);
    if (type == TYPE_OBJECT)
        return object_read(source, key, place, value, err);
    if (type == TYPE_REQUEST)
        return read_request(source, key, place, value, err);
    if (type == TYPE_PATH && json_is_object(value))
        return read_path_object(source, key, place, value, err);
    if (type == TYPE_ASSIGNMENT && json_is_object(value))
        return read_assignments(source, place, value, err);
    if (type == TYPE_BOOL && !json_is_boolean(value))
        return fail_type(source, place, "true or false", value, err);
    if (type != TYPE_BOOL && !json_is_string(value) &&
        !(json_is_number(value) && takes_number(key)))
        return fail_type(source, place, takes_number(key) ? "a number or a string" : "a string",
                         value, err);
    autofree char *text = scalar_text(value);
    /* Another tool's file gives no reasons. */
    json_t *reasons = key == KEY_DENY_HOST && !source->foreign
                          ? value_at(source->document->root, "network.deniedDomainReasons")
                          : NULL;
    autojson json_t *detail =
        json_text(reasons, text) ? json_pack("{ss}", "reason", json_text(reasons, text)) : NULL;
    return source_add(source, key, place, text, detail, err);
}

int bawn_key_read(const struct source *source, enum key key, const char *place, json_t *value,
                  struct error *err)
{
    if (!value || json_is_null(value))
        return 0;
    if (key_is_managed_only(key) && source->layer != LAYER_MANAGED) {
        source_warn_ignored(source, place, "has no effect outside managed settings");
        return 0;
    }
    if (key == KEY_ALLOW_WRITE && source->layer == LAYER_NAMED && !source->foreign)
        source->loader->grant_replaced = true;
    if (!key_is_list(key))
        return read_entry(source, key, place, value, err);
    for (size_t i = 0; i < entry_count(value); i++) {
        autofree char *inner = json_is_array(value) ? place_entry(place, i) : xstrdup(place);
        if (read_entry(source, key, inner, entry_at(value, i), err) < 0)
            return -1;
    }
    return 0;
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

bool setting_is_for_other_systems(const char *name)
{
    for_each_in (extra, extras) {
        if (extra->note == for_macos && streq(last_part(extra->field.name), name))
            return true;
    }
    return false;
}

/* Suggests a neighbour of the key, else a key of that name in another section. */
static int refuse_unknown(const struct source *source, const char *name, const char *place,
                          struct error *err)
{
    autostrv struct strv names = {0};
    autostrv struct strv neighbours = {0};
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++)
        strv_add(&names, key_place(key));
    for_each_in (extra, extras)
        strv_add(&names, extra->field.name);
    for_each_in (section, sections)
        strv_add(&names, *section);
    const char *typed = last_part(name);
    const char *elsewhere = NULL;
    for_each_string (known, &names) {
        const char *own = last_part(*known);
        if (own - *known == typed - name && strncmp(*known, name, (size_t)(typed - name)) == 0)
            strv_add(&neighbours, own);
        else if (!elsewhere && text_distance(own, typed) <= 1)
            elsewhere = *known;
    }
    if (source_unknown(source, place, typed, &neighbours, err) == 0)
        return 0;
    if (elsewhere && !text_suggest(typed, (const char *const *)neighbours.items, neighbours.count))
        error_set_fix(err, "did you mean %s?", elsewhere);
    return -1;
}

static int read_section(const struct source *source, const char *name, json_t *section,
                        struct error *err)
{
    if (!json_is_object(section))
        return fail_type(source, name, "an object", section, err);
    const char *member;
    json_t *value;
    json_object_foreach (section, member, value) {
        autofree char *inner = place_member(name, member);
        if (!is_comment_key(member) && bawn_setting_read(source, inner, inner, value, err) < 0)
            return -1;
    }
    return 0;
}

int bawn_setting_read(const struct source *source, const char *name, const char *place,
                      json_t *value, struct error *err)
{
    bool unset = json_is_null(value);
    enum key key = key_find(name);
    if (key != KEY_NONE)
        return bawn_key_read(source, key, place, value, err);
    for_each_in (known, sections) {
        if (streq(*known, name))
            return unset ? 0 : read_section(source, name, value, err);
    }
    for_each_in (extra, extras) {
        if (streq(extra->field.name, name))
            return unset ? 0 : read_extra(source, extra, place, value, err);
    }
    return refuse_unknown(source, name, place, err);
}

int bawn_format_read(const struct source *source, struct error *err)
{
    if (source_check_repeats(source, "", err) < 0)
        return -1;
    return read_section(source, "", source->document->root, err);
}
