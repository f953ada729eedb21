#include "host/settings/source.h"

#include "host/settings/formats/formats.h"
#include "host/settings/trust.h"
#include "lib/base/choice.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <ctype.h>

enum {
    MOST_RULES = 65536,
};

void source_locate(const struct source *source, const char *place, struct error *err)
{
    unsigned line = source->document ? document_line(source->document, place) : 0;
    if (line > 0)
        error_prefix(err, "%s:%u: %s", source->file, line, place);
    else if (source->file)
        error_prefix(err, "%s: %s", source->file, place);
    else
        error_prefix(err, "%s", place);
}

static void remark(struct strv *list, const struct source *source, const char *place,
                   const char *text)
{
    if (!source->muted)
        add_note(list, "%s%s%s: %s", source->file ? source->file : "", source->file ? ": " : "",
                 place, text);
}

void source_note(const struct source *source, const char *place, const char *text)
{
    remark(&source->loader->policy->notes, source, place, text);
}

void source_warn(const struct source *source, const char *place, const char *text)
{
    remark(&source->loader->policy->warnings, source, place, text);
}

static void mark_ignored(const struct source *source, const char *place, const char *text)
{
    struct policy *policy = source->loader->policy;
    if (!source->file || json_array_size(policy->ignored) == MOST_NOTES)
        return;
    autojson json_t *mark = json_pack("{so so ss}", "file", json_from_text(source->file), "place",
                                      json_from_text(place), "text", text);
    for_each_json (earlier, policy->ignored) {
        if (json_equal(earlier, mark))
            return;
    }
    if (!policy->ignored)
        policy->ignored = json_array();
    (void)json_array_append(policy->ignored, mark);
}

void source_note_ignored(const struct source *source, const char *place, const char *text)
{
    source_note(source, place, text);
    mark_ignored(source, place, text);
}

void source_warn_ignored(const struct source *source, const char *place, const char *text)
{
    source_warn(source, place, text);
    mark_ignored(source, place, text);
}

int source_unknown(const struct source *source, const char *place, const char *name,
                   const struct strv *known, struct error *err)
{
    const char *meant = text_suggest(name, (const char *const *)known->items, known->count);
    if (setting_is_for_other_systems(name)) {
        source_note_ignored(source, place, "is out of place, and has no meaning on Linux");
        return 0;
    }
    error_set(err, 0, "unknown key");
    if (meant)
        error_set_fix(err, "did you mean \"%s\"?", meant);
    else if (source->foreign)
        error_set_fix(err, "bawn cannot hold a rule that it does not know: update bawn, or remove "
                           "the key");
    else
        error_set_fix(err, "remove it; `man bawn-settings` lists the keys");
    return fail_located(source, place, err);
}

int source_check_slips(const struct source *source, const char *const *names, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach (source->document->root, key, value) {
        for (const char *const *name = names; *name && !is_comment_key(key); name++) {
            if (!streq(key, *name) && text_distance(key, *name) <= 1) {
                error_set(err, 0, "unknown key");
                error_set_fix(err, "did you mean \"%s\"?", *name);
                return fail_located(source, key, err);
            }
        }
    }
    return 0;
}

int source_check_repeats(const struct source *source, const char *prefix, struct error *err)
{
    for_each_string (place, &source->document->repeated) {
        if (starts_with(*place, prefix)) {
            error_set(err, 0, "this key occurs twice");
            error_set_fix(err, "merge the two");
            return fail_located(source, *place, err);
        }
    }
    return 0;
}

/* A home directory that this user cannot enter holds no settings of theirs. */
static bool is_out_of_reach(const struct source *source, const struct error *err)
{
    const char *home = source->loader->policy->home;
    return err->code == EACCES && path_within(source->file, home) && access(home, X_OK) < 0;
}

int source_open(struct source *source, enum document_need need, struct document *document,
                struct error *err)
{
    struct loader *loader = source->loader;
    source->document = document;
    bool absent = false;
    if (!loader->alone) {
        const struct rule *rule =
            add_default_path(loader, KEY_PROTECT, "settings file", source->file);
        absent = rule->absent && streq(rule->text, rule->real);
    }
    if (absent && need != DOCUMENT_NAMED)
        return 0;
    int found = document_read(source->file, need, document, err);
    if (found < 0 && need == DOCUMENT_OPTIONAL && is_out_of_reach(source, err))
        return 0;
    if (found > 0)
        strv_add(&loader->policy->sources, source->file);
    return found;
}

void source_check_trust(struct source *source)
{
    source->untrusted = !source->loader->alone &&
                        trust_state(source->file, source->document->digest) != TRUST_CURRENT;
}

bool source_is_named(const struct source *source)
{
    struct loader *loader = source->loader;
    for_each_string (named, &loader->request->files) {
        autofree char *path = path_join(loader->policy->start, *named);
        autofree char *real = real_path(path);
        autofree char *own = resolve_path(&loader->resolver, source->file, NULL);
        if (streq(real, own))
            return true;
    }
    return false;
}

static void report_untrusted(const struct source *source, const char *place)
{
    if (source->enclosing) {
        source_note(source, place, "a file above the workspace only narrows");
        return;
    }
    struct policy *policy = source->loader->policy;
    autofree char *usual = path_join(policy->workspace ? policy->workspace : "/", WORKSPACE_FILE);
    autobuf struct buf argument = {0};
    if (!streq(source->file, usual)) {
        buf_add_char(&argument, ' ');
        text_shell_quote(&argument, source->file);
    }
    source_note(source, place, "ignored until the file is trusted");
    add_note(&policy->warnings,
             "%s is not trusted as it stands, so only what narrows the policy applies; read it, "
             "then run `bawn trust%s`",
             source->file, buf_text(&argument));
}

int source_commit(const struct source *source, const char *place, struct rule *rule,
                  struct error *err)
{
    struct policy *policy = source->loader->policy;
    /* An entry is known by its list: a name for each index would only cost memory. */
    const char *bracket = ends_with(place, "]") ? strrchr(place, '[') : NULL;
    bool indexed = bracket && isdigit((unsigned char)bracket[1]);
    autofree char *key = xstrndup(place, indexed ? (size_t)(bracket - place) : strlen(place));
    if (policy->lists[rule->key].count >= MOST_RULES) {
        rule_free(rule);
        return fail_at(source, key, err, "a list has at most %d entries", MOST_RULES);
    }
    if (source->untrusted && !rule_narrows(policy, rule)) {
        report_untrusted(source, key);
        rule_free(rule);
        return 0;
    }
    rule->origin = (struct origin){source->layer, source->file, key};
    policy_add(policy, rule);
    return 0;
}

static const char *choices_for(enum key key)
{
    switch (key) {
    case KEY_AMBIGUOUS_TARGET:
        return "refuse asSpelled normalize";
    case KEY_BOUNDARY:
    case KEY_MINIMUM_BOUNDARY:
        return BOUNDARY_NAMES;
    case KEY_ALLOW_WEAKER:
        return "guard network filesystem";
    default:
        return NULL;
    }
}

int source_add(const struct source *source, enum key key, const char *place, const char *text,
               json_t *detail, struct error *err)
{
    enum key_type type = key_type(key);
    if (source->muted)
        return 0;
    if (key == KEY_EVENTS && streq(text, "auto")) {
        autofree char *path = automatic_events_path(source->loader->policy);
        return source_add_path(source, key, place, path, true, detail, err);
    }
    if (type == TYPE_PATH || type == TYPE_FILE || (type == TYPE_SOCKET && text[0] != '@'))
        return source_add_path(source, key, place, text, type == TYPE_FILE, detail, err);
    if (type == TYPE_HOST)
        return source_add_host(source, key, place, text, detail, err);
    if (key == KEY_DENY_ENV && source_check_spelling(source, place, text, err) < 0)
        return -1;
    struct rule rule = {0};
    if ((choices_for(key) && check_choice(text, choices_for(key), err) < 0) ||
        rule_parse(key, text, &rule, err) < 0)
        return fail_located(source, place, err);
    rule.detail = json_incref(detail);
    return source_commit(source, place, &rule, err);
}

int source_add_each(const struct source *source, enum key key, const char *place,
                    const char *const *texts, struct error *err)
{
    for (; texts && *texts; texts++) {
        if (source_add(source, key, place, *texts, NULL, err) < 0)
            return -1;
    }
    return 0;
}

int source_add_full_access(const struct source *source, const char *place, struct error *err)
{
    autojson json_t *detail = json_pack("{sb}", "fullAccess", true);
    return source_add_path(source, KEY_ALLOW_WRITE, place, "/", true, detail, err);
}
