/* Paths as people write them. */
#include "host/settings/source.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/parsers/parsers.h"
#include "lib/policy/glob.h"

#include <ctype.h>
#include <limits.h>

enum {
    MOST_ALTERNATIVES = 256,
};

/* A path in two parts: a directory that is never a pattern, and what the user wrote after it. */
struct anchored {
    const char *directory;
    const char *rest;
    bool lacks_workspace;
};

static int anchor_at_variable(const char *text, struct anchored *path, struct error *err)
{
    bool braced = text[1] == '{';
    const char *start = text + 1 + braced;
    size_t len = strcspn(start, braced ? "}/" : "/");
    autofree char *name = xstrndup(start, len);
    path->directory = getenv(name);
    path->rest = start + len + (braced && start[len] == '}');
    if (path->directory && path->directory[0] == '/' && strchr("/", *path->rest))
        return 0;
    error_set(err, 0, "$%.100s is not set to an absolute path", name);
    return fail_with_fix(err, "write the path itself, or start it with ./ if the $ is meant");
}

static int anchor(const struct source *source, const char *text, struct anchored *path,
                  struct error *err)
{
    const struct policy *policy = source->loader->policy;
    *path = (struct anchored){.directory = "/", .rest = text};
    if (*text == '\0')
        return fail(err, "the path is empty");
    if (strnlen(text, PATH_MAX) == PATH_MAX)
        return fail(err, "a path has at most %d bytes", PATH_MAX - 1);
    const char *home = text_match(text, path_within, TEXTS("~", "$HOME", "${HOME}"));
    if (home) {
        *path = (struct anchored){.directory = policy->home, .rest = text + strlen(home)};
        return 0;
    }
    if (*text == '~' && isalpha((unsigned char)text[1])) {
        error_set(err, 0, "~ stands only for your own home directory");
        return fail_with_fix(err, "write the whole path, or start it with ./ if the ~ is meant");
    }
    if (*text == '$' && source->file)
        return anchor_at_variable(text, path, err);
    if (*text != '/') {
        path->directory = source->base ? source->base : policy_place(policy);
        path->lacks_workspace = !source->base && !policy->workspace;
    }
    return 0;
}

static char *join_literal(const struct anchored *path)
{
    char *joined = xasprintf("%s/%s", path->directory, path->rest);
    path_clean(joined);
    return joined;
}

char *source_path(const struct source *source, const char *place, const char *text,
                  struct error *err)
{
    struct anchored anchored;
    if (anchor(source, text, &anchored, err) == 0)
        return join_literal(&anchored);
    source_locate(source, place, err);
    return NULL;
}

/* Other tools let a double star inside a component cross directories, as in src/ and **.js. */
static void add_pattern(struct buf *out, const char *rest)
{
    for (const char *at = rest; *at; at++) {
        bool starts = at == rest || at[-1] == '/';
        if (starts && starts_with(at, "**") && !strchr("/*", at[2])) {
            buf_add_text(out, "**/");
            at++;
        }
        buf_add_char(out, *at);
    }
}

static char *join_pattern(const struct anchored *path)
{
    struct buf pattern = {0};
    glob_quote(&pattern, path->directory);
    buf_add_char(&pattern, '/');
    add_pattern(&pattern, path->rest);
    char *text = buf_take(&pattern);
    path_clean(text);
    /* A rule covers what is beneath its path anyway. */
    while (ends_with(text, "/**")) {
        char *slash = strrchr(text, '/');
        slash[slash == text] = '\0';
    }
    return text;
}

/* Takes `text`. */
static struct rule resolve_rule(struct resolver *resolver, enum key key, char *text, bool glob)
{
    struct rule rule = {.key = key, .glob = glob && glob_has_wildcard(text)};
    autofree char *base = glob ? glob_base(text) : xstrdup(text);
    rule.real = resolve_path(resolver, base, &rule.absent);
    if (!rule.glob) {
        free(text);
        rule.text = steal(base);
        return rule;
    }
    struct buf real = {0};
    if (!streq(rule.real, "/"))
        glob_quote(&real, rule.real);
    buf_add_text(&real, glob_tail(text));
    free(rule.real);
    rule.real = buf_take(&real);
    rule.text = text;
    return rule;
}

/* A grant there would make its nearest existing ancestor, often the root, a writable mount. */
static bool is_of_macos(struct loader *loader, const struct rule *rule)
{
    static const char *const tops[] = {"/Users",       "/private",      "/Library",
                                       "/System",      "/Applications", "/Volumes",
                                       "/var/folders", "/opt/homebrew", "Library"};
    for (size_t i = 0; rule->absent && i < ARRAY_LEN(tops); i++) {
        autofree char *top = path_join(loader->policy->home, tops[i]);
        if (path_within(rule->text, top)) {
            autolocation struct location location = resolver_locate(&loader->resolver, top);
            return location.absent;
        }
    }
    return false;
}

static int commit_path(const struct source *source, const char *place, struct rule *rule,
                       json_t *detail, struct error *err)
{
    if (rule->glob && glob_check(rule->real, err) < 0)
        return fail_located(source, place, err);
    if (key_type(rule->key) != TYPE_FILE && is_of_macos(source->loader, rule)) {
        autofree char *note = xasprintf("%s is a path of macOS", rule->text);
        source_note(source, place, note);
        return 0;
    }
    bool everything = source->foreign && rule->key == KEY_ALLOW_WRITE && streq(rule->real, "/");
    rule->detail = everything ? json_pack("{sb}", "fullAccess", true) : json_incref(detail);
    return source_commit(source, place, rule, err);
}

/* Replaces each {a,b} by its alternatives, as a shell does. */
static bool expand_braces(const char *text, struct strv *out)
{
    strv_add(out, text);
    for (size_t i = 0; i < out->count && out->count <= MOST_ALTERNATIVES;) {
        const char *item = out->items[i];
        const char *open = strchr(item, '{');
        while (open && (open[1 + strcspn(open + 1, "{}")] != '}' ||
                        open[1 + strcspn(open + 1, ",}")] != ','))
            open = strchr(open + 1, '{');
        if (!open) {
            i++;
            continue;
        }
        const char *close = strchr(open, '}');
        for (const char *at = open; at < close; at += 1 + strcspn(at + 1, ",}"))
            strv_add_owned(out, xasprintf("%.*s%.*s%s", (int)(open - item), item,
                                          (int)strcspn(at + 1, ",}"), at + 1, close + 1));
        strv_remove(out, i);
    }
    return out->count <= MOST_ALTERNATIVES;
}

static int add_patterns(const struct source *source, enum key key, const char *place,
                        struct anchored path, json_t *detail, struct error *err)
{
    autostrv struct strv alternatives = {0};
    if (!expand_braces(path.rest, &alternatives))
        return fail_at(source, place, err, "braces stand for at most %d paths", MOST_ALTERNATIVES);
    for_each_string (rest, &alternatives) {
        path.rest = *rest;
        autorule struct rule rule =
            resolve_rule(&source->loader->resolver, key, join_pattern(&path), true);
        if (commit_path(source, place, &rule, detail, err) < 0)
            return -1;
    }
    return 0;
}

static bool widens(enum key key)
{
    return key == KEY_ALLOW_WRITE || key == KEY_ALLOW_READ || key == KEY_UNPROTECT ||
           key == KEY_ALLOW_SOCKET;
}

static bool narrows(enum key key)
{
    return key == KEY_DENY_READ || key == KEY_DENY_WRITE || key == KEY_PROTECT || key == KEY_REPORT;
}

static int add_spelling(const struct source *source, enum key key, const char *place,
                        const char *text, bool literal, json_t *detail, struct error *err)
{
    if (source->file && isalpha((unsigned char)text[0]) && text[1] == ':' && text[2] &&
        strchr("\\/", text[2])) {
        source_note(source, place, "a path of Windows");
        return 0;
    }
    struct anchored path;
    if (anchor(source, text, &path, err) < 0)
        return fail_located(source, place, err);
    if (path.lacks_workspace && widens(key)) {
        source_warn(source, place, "a relative path allows nothing here, outside any workspace");
        return 0;
    }
    const char *brace = strchr(path.rest, '{');
    bool pattern = !literal && (glob_has_wildcard(path.rest) || (brace && strchr(brace, ',')));
    autorule struct rule rule =
        resolve_rule(&source->loader->resolver, key, join_literal(&path), false);
    if (narrows(key) && !literal && rule.absent &&
        source_check_spelling(source, place, text, err) < 0)
        return -1;
    if (pattern && add_patterns(source, key, place, path, detail, err) < 0)
        return -1;
    /* A name such as app/[id] also stands for itself, where it exists. */
    if (pattern && (rule.absent || access(rule.real, F_OK) < 0))
        return 0;
    return commit_path(source, place, &rule, detail, err);
}

static bool is_ascii(const char *text)
{
    while (*text && isascii((unsigned char)*text))
        text++;
    return *text == '\0';
}

/* An accent can be stored in two ways that look alike, and a deny holds for both. */
int source_add_path(const struct source *source, enum key key, const char *place, const char *text,
                    bool literal, json_t *detail, struct error *err)
{
    if (source->muted)
        return 0;
    if (add_spelling(source, key, place, text, literal, detail, err) < 0)
        return -1;
    if (!narrows(key) || is_ascii(text))
        return 0;
    __typeof__(bawn_normalize) *normalize = document_parser("bawn_normalize", err);
    if (!normalize)
        return fail_located(source, place, err);
    for (int composed = 0; composed <= 1; composed++) {
        autofree char *other = normalize(text, composed);
        if (other && !streq(other, text) &&
            add_spelling(source, key, place, other, literal || !strpbrk(other, "*?[{"), detail,
                         err) < 0)
            return -1;
    }
    return 0;
}
