/* Claude Code's lists named allow, ask and deny, under sandbox.filesystem and sandbox.network. An
 * entry is a path or a domain, or an object that narrows it. */
#include "host/settings/formats/claude.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    MOST_TARGETS = 4096,
};

static const struct field allowed_path[] = {
    {"path", FIELD_TEXT, .list = true, .required = true, .non_empty = true},
    {0},
};

static const struct field closed_path[] = {
    {"path", FIELD_TEXT, .list = true, .required = true, .non_empty = true},
    {"access", FIELD_TEXT, .choices = "write"},
    {"reason", .type = FIELD_TEXT},
    {"yesLasts", FIELD_TEXT, .choices = "session"},
    {0},
};

static const struct field allowed_request[] = {
    {"domain", FIELD_TEXT, .list = true, .required = true, .non_empty = true},
    {"access", FIELD_TEXT, .choices = "read"},
    {"path", FIELD_TEXT, .list = true, .non_empty = true},
    {"when", .type = FIELD_TEXT},
    {0},
};

static const struct field closed_request[] = {
    {"domain", FIELD_TEXT, .list = true, .required = true, .non_empty = true},
    {"access", FIELD_TEXT, .choices = "write"},
    {"path", FIELD_TEXT, .list = true, .non_empty = true},
    {"when", .type = FIELD_TEXT},
    {"unless", FIELD_ANY, .list = true},
    {"reason", .type = FIELD_TEXT},
    {"yesLasts", FIELD_TEXT, .choices = "request session"},
    {"yesCovers", FIELD_TEXT, .list = true},
    {0},
};

static const struct field exception[] = {
    {"domain", FIELD_TEXT, .list = true, .non_empty = true},
    {"path", FIELD_TEXT, .list = true, .non_empty = true},
    {"when", .type = FIELD_TEXT},
    {"mutations", FIELD_TEXT, .list = true},
    {0},
};

/* A string stands for an object with that as its member `alone`. NULL on failure. */
static json_t *read_entry(const struct source *source, const char *place,
                          const struct field *members, const char *alone, json_t *value,
                          struct error *err)
{
    autojson json_t *object =
        json_is_string(value) ? json_pack("{sO}", alone, value) : json_incref(value);
    json_t *entry = NULL;
    return fields_read(source, place, members, object, &entry, err) < 0 ? NULL : entry;
}

/* Nothing asks about a path, so one that would be asked about stays closed. */
static int read_paths(const struct source *source, bool allows, const char *place, json_t *value,
                      struct error *err)
{
    autojson json_t *entry =
        read_entry(source, place, allows ? allowed_path : closed_path, "path", value, err);
    if (!entry)
        return -1;
    json_t *paths = json_object_get(entry, "path");
    if (!allows && !json_text(entry, "access") &&
        bawn_key_read(source, KEY_DENY_READ, place, paths, err) < 0)
        return -1;
    return bawn_key_read(source, allows ? KEY_ALLOW_WRITE : KEY_DENY_WRITE, place, paths, err);
}

/* Makes a request rule of bawn's, which names each path under each domain. */
static int translate(const struct source *source, const char *place, json_t *entry,
                     const json_t *domains, json_t **rule, struct error *err)
{
    const json_t *paths = json_object_get(entry, "path");
    if (json_array_size(domains) * json_array_size(paths) > MOST_TARGETS)
        return fail_at(source, place, err, "a rule names at most %d paths", MOST_TARGETS);
    *rule =
        json_pack("{s[] sO* sO* sO*}", "path", "when", json_object_get(entry, "when"), "reason",
                  json_object_get(entry, "reason"), "yesLasts", json_object_get(entry, "yesLasts"));
    json_t *targets = json_object_get(*rule, "path");
    for_each_json (domain, domains) {
        if (!paths)
            (void)json_array_append(targets, domain);
        for_each_json (path, paths) {
            if (*json_string_value(path) != '/')
                return fail_at(source, place, err, "a request's path starts with /");
            (void)json_array_append_new(
                targets, json_sprintf("%s%s", json_string_value(domain), json_string_value(path)));
        }
    }
    return 0;
}

static int add_exceptions(const struct source *source, const char *place, const json_t *entry,
                          json_t *rule, struct error *err)
{
    for_each_json (listed, json_object_get(entry, "unless")) {
        autojson json_t *own = read_entry(source, place, exception, "path", listed, err);
        autojson json_t *excepted = NULL;
        const json_t *domains =
            json_object_get(json_object_get(own, "domain") ? own : entry, "domain");
        if (!own || translate(source, place, own, domains, &excepted, err) < 0)
            return -1;
        if (json_object_get(own, "mutations"))
            source_note(source, place, "bawn does not read GraphQL, so mutations excepts nothing");
        else
            (void)json_array_append(json_list(rule, "unless"), excepted);
    }
    return 0;
}

static bool is_whole_hosts(const json_t *entry)
{
    for_each_json (listed, json_object_get(entry, "domain")) {
        const char *domain = json_string_value(listed);
        if (*domain && (strchr(domain + 1, '*') || (*domain == '*' && !strchr(".:", domain[1]))))
            return false;
    }
    return !json_text(entry, "access") && !json_text(entry, "when") &&
           !json_object_get(entry, "path") && !json_object_get(entry, "unless");
}

static int read_requests(const struct source *source, const char *list, const char *place,
                         json_t *value, struct error *err)
{
    bool allows = streq(list, "allow");
    bool asks = streq(list, "ask");
    autojson json_t *entry =
        read_entry(source, place, allows ? allowed_request : closed_request, "domain", value, err);
    if (!entry)
        return -1;
    json_t *domains = json_object_get(entry, "domain");
    if (!asks && is_whole_hosts(entry))
        return bawn_key_read(source, allows ? KEY_ALLOW_HOST : KEY_DENY_HOST, place, domains, err);
    bool narrowed = json_text(entry, "access") != NULL;
    enum key key = narrowed ? KEY_REQUEST_DENY_WRITE : KEY_REQUEST_DENY_READ;
    if (allows)
        key = narrowed ? KEY_REQUEST_ALLOW_READ : KEY_REQUEST_ALLOW_WRITE;
    else if (asks)
        key = narrowed ? KEY_REQUEST_ASK_WRITE : KEY_REQUEST_ASK_READ;
    autojson json_t *rule = NULL;
    if (translate(source, place, entry, domains, &rule, err) < 0 ||
        add_exceptions(source, place, entry, rule, err) < 0)
        return -1;
    return bawn_key_read(source, key, place, rule, err);
}

int claude_rules_read(const struct source *source, const char *name, const char *place,
                      json_t *value, struct error *err)
{
    const char *list = strchr(name, '.') + 1;
    for (size_t i = 0; i < entry_count(value); i++) {
        autofree char *inner = place_entry(place, i);
        int result = starts_with(name, "filesystem.")
                         ? read_paths(source, streq(list, "allow"), inner, entry_at(value, i), err)
                         : read_requests(source, list, inner, entry_at(value, i), err);
        if (result < 0)
            return -1;
    }
    return 0;
}
