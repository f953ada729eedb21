/* The rules of Claude Code's `permissions` that feed its sandbox. Their paths have a grammar of
 * their own: //absolute, /under-the-source, ~/home, and gitignore patterns for the rest. */
#include "host/settings/formats/claude.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Which rules are being read. */
enum pass {
    ALLOWS,
    DENIES,
    /* Claude Code may have been started here or at the workspace's root, so a deny holds from both.
     */
    DENIES_FROM_WORKSPACE,
};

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
    if (streq(pattern, ".") || text_match(pattern, starts_with, TEXTS("./", "..", "**")))
        return false;
    return !slash || streq(slash, "/") || (denies && streq(slash, "/**"));
}

static int add_path(const struct file *file, enum pass pass, enum key key, const char *place,
                    const char *pattern, struct error *err)
{
    struct source source = file->source;
    bool absolute = starts_with(pattern, "//") || path_within(pattern, "~");
    bool from_root = pattern[0] == '/' && !file->rooted_at_start;
    if (!*pattern || (pass == DENIES_FROM_WORKSPACE && (absolute || from_root)))
        return 0;
    source.base = pass == DENIES_FROM_WORKSPACE ? NULL : claude_start(source.loader);
    if (from_root)
        source.base = file->root;
    bool anywhere = pattern[0] != '/' && matches_at_any_depth(pattern, pass != ALLOWS);
    autofree char *relative =
        xasprintf("./%s%s", anywhere ? "**/" : "", pattern + (*pattern == '/'));
    return source_add(&source, key, place, absolute ? pattern : relative, NULL, err);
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

static bool is_restricted(const struct file *file, unsigned conditions)
{
    return file->scope == SCOPE_REPOSITORY && (file->conditions & conditions);
}

static int read_rule(const struct file *file, enum pass pass, const char *place, const char *rule,
                     struct error *err)
{
    const struct source *source = &file->source;
    bool denies = pass != ALLOWS;
    autofree char *edited = argument_of(rule, "Edit(");
    autofree char *hidden = denies ? argument_of(rule, "Read(") : NULL;
    autofree char *domain = argument_of(rule, "WebFetch(domain:");
    if (!denies && (edited || domain) && is_restricted(file, IF_ADMIN | (domain ? IF_STRICT : 0))) {
        source_note_ignored(source, place, not_from_repository);
        return 0;
    }
    if (starts_with(rule, "Write("))
        source_note_ignored(source, place,
                            "a Write rule does not reach the sandbox; an Edit rule does");
    if (edited)
        return add_path(file, pass, denies ? KEY_DENY_WRITE : KEY_ALLOW_WRITE, place, edited, err);
    if (hidden)
        return add_path(file, pass, KEY_DENY_READ, place, hidden, err);
    if (!domain || pass == DENIES_FROM_WORKSPACE)
        return 0;
    return add_domain(source, denies ? KEY_DENY_HOST : KEY_ALLOW_HOST, place, domain, err);
}

static int read_rules(const struct file *file, enum pass pass, struct error *err)
{
    static const struct field strings = {.type = FIELD_TEXT, .list = true};
    const char *place = pass == ALLOWS ? "permissions.allow" : "permissions.deny";
    json_t *rules = value_at(file->source.document->root, place);
    if (field_read(&file->source, place, &strings, rules, NULL, err) < 0)
        return -1;
    for (size_t i = 0; i < entry_count(rules); i++) {
        autofree char *inner = place_entry(place, i);
        if (read_rule(file, pass, inner, json_string_value(entry_at(rules, i)), err) < 0)
            return -1;
    }
    return 0;
}

static int read_directories(const struct file *file, struct error *err)
{
    static const char place[] = "permissions.additionalDirectories";
    struct source source = file->source;
    json_t *value = value_at(source.document->root, place);
    source.base = claude_start(source.loader);
    if (entry_count(value) > 0 && is_restricted(file, IF_ADMIN))
        source_note_ignored(&source, place, not_from_repository);
    else if (value)
        return bawn_key_read(&source, KEY_ALLOW_WRITE, place, value, err);
    return 0;
}

/* The workspace and the other grants stay readable beneath these. */
static int block_reads(const struct source *source, struct error *err)
{
    static const char place[] = "permissions.blockReadsOutsideWorkingDirectories";
    const char *workspace = source->loader->policy->workspace;
    if (!json_is_true(value_at(source->document->root, place)))
        return 0;
    if (source_add_each(source, KEY_DENY_READ, place, TEXTS("~", "/mnt", "/media"), err) < 0)
        return -1;
    if (!workspace || source->untrusted)
        return 0;
    return source_add_path(source, KEY_ALLOW_READ, place, workspace, true, NULL, err);
}

int claude_permissions_read(const struct file *file, struct error *err)
{
    const struct source *source = &file->source;
    json_t *block = json_object_get(source->document->root, "permissions");
    if (!block || json_is_null(block))
        return 0;
    if (!json_is_object(block))
        return fail_type(source, "permissions", "an object", block, err);
    const char *start = claude_start(source->loader);
    bool below = start && !streq(start, source->loader->policy->workspace);
    if (source_check_repeats(source, "permissions", err) < 0 || read_rules(file, ALLOWS, err) < 0 ||
        read_rules(file, DENIES, err) < 0 ||
        (below && read_rules(file, DENIES_FROM_WORKSPACE, err) < 0) ||
        read_directories(file, err) < 0)
        return -1;
    return block_reads(source, err);
}
