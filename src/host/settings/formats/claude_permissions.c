/* The rules of Claude Code's `permissions` that feed its sandbox. Their paths have a grammar of
 * their own: //absolute, /under-the-source, ~/home, and gitignore patterns for the rest. */
#include "host/settings/formats/claude.h"
#include "host/settings/formats/fields.h"
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static const char not_from_repository[] = "a repository cannot grant this under these settings";

/* What is between the brackets of TOOL(...), or NULL. The caller frees it. */
static char *argument_of(const char *rule, const char *opening)
{
    static const char spaces[] = " \t\r\n";
    rule += strspn(rule, spaces);
    const char *close = strrchr(rule, ')');
    if (!starts_with(rule, opening) || !close || close[1 + strspn(close + 1, spaces)])
        return NULL;
    rule += strlen(opening);
    return xstrndup(rule, (size_t)(close - rule));
}

/* Such a pattern is a lone name, or in a deny also a lone directory with all that is beneath it. */
static bool matches_at_any_depth(const char *pattern, bool denies)
{
    const char *slash = strchr(pattern, '/');
    if (streq(pattern, ".") || starts_with(pattern, "./") || starts_with(pattern, "..") ||
        starts_with(pattern, "**"))
        return false;
    return !slash || streq(slash, "/") || (denies && streq(slash, "/**"));
}

static int add_path(struct source source, const struct claude_permissions *how, enum key key,
                    const char *place, const char *pattern, struct error *err)
{
    autofree char *text = NULL;
    bool absolute = starts_with(pattern, "//") || streq(pattern, "~") || starts_with(pattern, "~/");
    if (how->again && (absolute || (pattern[0] == '/' && !how->rooted_at_start)))
        return 0;
    source.base = how->start;
    if (absolute) {
        text = xstrdup(pattern);
    } else if (pattern[0] == '/') {
        source.base = how->rooted_at_start ? how->start : how->root;
        text = xasprintf(".%s", pattern);
    } else if (pattern[0] != '\0') {
        text = xasprintf(
            "./%s%s", matches_at_any_depth(pattern, key != KEY_ALLOW_WRITE) ? "**/" : "", pattern);
    }
    return text ? source_add(&source, key, place, text, NULL, err) : 0;
}

/* WebFetch takes more wildcards than the sandbox, to which such a rule then means nothing. */
static int add_domain(const struct source *source, enum key key, const char *place,
                      const char *domain, struct error *err)
{
    if (domain[0] && strchr(domain + 1, '*')) {
        source_note_ignored(source, place, "only a leading *. is a wildcard for the sandbox");
        return 0;
    }
    int result = source_add(source, key, place, domain, NULL, err);
    if (result == 0 || key != KEY_ALLOW_HOST)
        return result;
    /* Claude Code writes these rules itself, and one that is left out allows nothing. */
    add_note(&source->loader->policy->warnings, "%s, so the rule is ignored", err->text);
    *err = (struct error){0};
    return 0;
}

static int read_rule(const struct source *source, const struct claude_permissions *how, bool denies,
                     const char *place, const char *rule, struct error *err)
{
    autofree char *edited = argument_of(rule, "Edit(");
    autofree char *hidden = denies ? argument_of(rule, "Read(") : NULL;
    autofree char *domain = how->again ? NULL : argument_of(rule, "WebFetch(domain:");
    if (!denies && ((edited && !how->writes) || (domain && !how->hosts))) {
        source_note_ignored(source, place, not_from_repository);
        return 0;
    }
    if (starts_with(rule, "Write("))
        source_note_ignored(source, place,
                            "a Write rule does not reach the sandbox; an Edit rule does");
    if (edited)
        return add_path(*source, how, denies ? KEY_DENY_WRITE : KEY_ALLOW_WRITE, place, edited,
                        err);
    if (hidden)
        return add_path(*source, how, KEY_DENY_READ, place, hidden, err);
    return domain ? add_domain(source, denies ? KEY_DENY_HOST : KEY_ALLOW_HOST, place, domain, err)
                  : 0;
}

static int read_rules(const struct source *source, const struct claude_permissions *how,
                      const char *place, bool denies, struct error *err)
{
    static const struct field strings = {.type = FIELD_TEXT, .list = true};
    autojson json_t *rules = NULL;
    if (field_read(source, place, &strings, value_at(source->document->root, place), &rules, err) <
        0)
        return -1;
    for (size_t i = 0; i < json_array_size(rules); i++) {
        autofree char *inner = place_entry(place, i);
        if (read_rule(source, how, denies, inner, json_string_value(json_array_get(rules, i)),
                      err) < 0)
            return -1;
    }
    return 0;
}

static int read_directories(struct source source, const struct claude_permissions *how,
                            struct error *err)
{
    static const char place[] = "permissions.additionalDirectories";
    json_t *value = value_at(source.document->root, place);
    source.base = how->start;
    if (entry_count(value) > 0 && !how->writes)
        source_note_ignored(&source, place, not_from_repository);
    else if (value)
        return bawn_setting_read(&source, key_place(KEY_ALLOW_WRITE), place, value, NULL, err);
    return 0;
}

/* The workspace and the other grants stay readable beneath these. */
static int block_reads(const struct source *source, struct error *err)
{
    static const char place[] = "permissions.blockReadsOutsideWorkingDirectories";
    static const char *const hidden[] = {"~", "/mnt", "/media"};
    const char *workspace = source->loader->policy->workspace;
    if (!json_is_true(value_at(source->document->root, place)))
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(hidden); i++) {
        if (source_add(source, KEY_DENY_READ, place, hidden[i], NULL, err) < 0)
            return -1;
    }
    if (!workspace || source->untrusted)
        return 0;
    return source_add_path(source, KEY_ALLOW_READ, place, workspace, true, NULL, err);
}

/* Claude Code may have been started here or at the workspace's root, so a deny holds from both. */
static int read_denies(const struct source *source, const struct claude_permissions *how,
                       struct error *err)
{
    static const char place[] = "permissions.deny";
    const char *workspace = source->loader->policy->workspace;
    struct claude_permissions from_root = *how;
    from_root.start = workspace;
    from_root.again = true;
    if (read_rules(source, how, place, true, err) < 0)
        return -1;
    bool below = how->start && workspace && !streq(how->start, workspace);
    return below ? read_rules(source, &from_root, place, true, err) : 0;
}

int claude_permissions_read(const struct source *source, const struct claude_permissions *how,
                            struct error *err)
{
    json_t *block = json_object_get(source->document->root, "permissions");
    if (!block || json_is_null(block))
        return 0;
    if (!json_is_object(block))
        return fail_type(source, "permissions", "an object", block, err);
    if (source_check_repeats(source, "permissions", err) < 0 ||
        read_rules(source, how, "permissions.allow", false, err) < 0 ||
        read_denies(source, how, err) < 0 || read_directories(*source, how, err) < 0)
        return -1;
    return block_reads(source, err);
}
