/* What the parts of check/ share. */
#pragma once

#include "lib/documents/document.h"
#include "tools/check/check.h"

enum lint {
#define LINT(name, id, status, reason, fix) LINT_##name,
#include "tools/check/lints.def"
#undef LINT
    LINT_END,
};

/* In the order of --format. */
enum dialect {
    DIALECT_BAWN,
    DIALECT_SRT,
    DIALECT_CLAUDE,
    DIALECT_CODEX,
    DIALECT_DEVCONTAINER,
};

struct subject {
    enum dialect dialect; /* whose defaults and gaps apply */
    const char *file;     /* NULL for the effective policy, as is `document` */
    const struct document *document;
    const struct policy *policy;
    const struct policy *hazards;
    bool in_repository;
    const char *claude_version;
    struct findings *found;
};

/* `place` is a key of the subject's file, or "". `fix` replaces the usual one unless it is NULL. */
void lint_at(const struct subject *subject, enum lint lint, const char *place, const char *fix,
             const char *format, ...) PRINTF_LIKE(5, 6);
/* The text is the rule's key and value, followed by `what`. */
void lint_rule(const struct subject *subject, enum lint lint, const struct rule *rule,
               const char *what);
/* The same for a switch, if it is on. */
void lint_switch(const struct subject *subject, enum lint lint, enum key key, const char *what);

/* Adds the paths whose change is that lint: WRITE_PATH, WRITE_STARTUP or WRITE_AGENT_CONFIG. */
void list_sensitive_paths(const struct policy *policy, enum lint lint, struct strv *paths);

void lint_paths(const struct subject *subject);
void lint_rules(const struct subject *subject);
void lint_ignored_keys(const struct subject *subject);
void lint_claude(const struct subject *subject);
void lint_claude_version(const struct subject *subject);
void lint_codex(const struct subject *subject);
void lint_devcontainer(const struct subject *subject);
