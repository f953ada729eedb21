#include "tools/check/lint.h"

#include "lib/base/mem.h"

#include <stdarg.h>

const struct lint_kind lint_kinds[LINT_END] = {
#define LINT(name, id, status, reason, fix) {id, STATUS_##status, reason, fix},
#include "tools/check/lints.def"
#undef LINT
};

void lint_at(const struct subject *subject, enum lint lint, const char *place, const char *fix,
             const char *format, ...)
{
    /* Finding a line takes a pass over the file. */
    enum {
        MOST_LOCATED = 500
    };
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
