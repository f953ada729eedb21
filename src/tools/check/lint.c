/* The kinds of finding: how one is recorded, and how they are written as SARIF 2.1.0. */
#include "tools/check/lint.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <stdarg.h>

enum {
    MOST_LOCATED = 500, /* finding a line takes a pass over the file */
};

static const struct lint_kind {
    const char *id;
    enum status status;
    const char *reason;
    const char *fix;
} lint_kinds[LINT_END] = {
#define LINT(name, id, status, reason, fix) {id, STATUS_##status, reason, fix},
#include "tools/check/lints.def"
#undef LINT
};

void lint_at(const struct subject *subject, enum lint lint, const char *place, const char *fix,
             const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const struct lint_kind *kind = &lint_kinds[lint];
    struct finding *added =
        findings_add(subject->found, kind->id, kind->status, fix ? fix : kind->fix, "%s", text);
    added->reason = kind->reason;
    added->file = subject->file ? xstrdup(subject->file) : NULL;
    if (subject->document && *place && subject->found->count <= MOST_LOCATED)
        added->line = document_line(subject->document, place);
}

void lint_rule(const struct subject *subject, enum lint lint, const struct rule *rule,
               const char *what)
{
    struct subject located = *subject;
    if (!located.file)
        located.file = rule->origin.file;
    lint_at(&located, lint, rule->origin.key, NULL, "%s \"%s\" %s", rule->origin.key, rule->text,
            what);
}

void lint_switch(const struct subject *subject, enum lint lint, enum key key, const char *what)
{
    if (policy_is_on(subject->policy, key))
        lint_rule(subject, lint, policy_get(subject->policy, key), what);
}

static const char *level_of(enum status status)
{
    return status == STATUS_PROBLEM ? "error" : "warning";
}

static json_t *list_rules(void)
{
    json_t *rules = json_array();
    for_each_in (kind, lint_kinds)
        json_array_append_new(rules, json_pack("{ss s{ss} s{ss} s{ss}}", "id", kind->id,
                                               "shortDescription", "text", kind->reason, "help",
                                               "text", kind->fix, "defaultConfiguration", "level",
                                               level_of(kind->status)));
    return rules;
}

static json_t *locate(const struct finding *item, const char *root)
{
    autofree char *path = path_join(root, item->file);
    path_clean(path);
    const char *relative = path_below(path, root);
    autobuf struct buf uri = {0};
    buf_add_text(&uri, relative ? "" : "file://");
    for (const char *at = relative ? relative : path; *at; at++) {
        if (isalnum((unsigned char)*at) || strchr("/-._~", *at))
            buf_add_char(&uri, *at);
        else
            buf_printf(&uri, "%%%02X", (unsigned char)*at);
    }
    return json_pack("[{s{s{ss} s{si}}}]", "physicalLocation", "artifactLocation", "uri",
                     buf_text(&uri), "region", "startLine", item->line ? (int)item->line : 1);
}

json_t *check_to_sarif(const struct findings *found, const char *root)
{
    json_t *results = json_array();
    for_each_finding (item, found) {
        autofree char *text = xasprintf("%s: %s. Fix: %s.", item->text, item->reason, item->fix);
        json_array_append_new(results, json_pack("{ss ss s{so} so*}", "ruleId", item->id, "level",
                                                 level_of(item->status), "message", "text",
                                                 json_from_text(text), "locations",
                                                 item->file ? locate(item, root) : NULL));
    }
    return json_pack("{ss ss s[{s{s{ss ss so}} so}]}", "$schema",
                     "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0", "runs",
                     "tool", "driver", "name", "bawn", "version", BAWN_VERSION, "rules",
                     list_rules(), "results", results);
}
