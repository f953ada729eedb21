/* One policy, written out for another system. A file export/kind_NAME.c defines `export_kind_NAME`.
 * A kind only makes text: tools/export/files.h writes it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

#include <sys/types.h>

enum {
    EXPORT_MOST_OPTIONS = 16,
};

/* An option of one kind. It shadows a policy option with the same flag. */
struct export_option {
    const char *flag;
    const char *value_name;
    const char *help;     /* lower case, no full stop */
    const char *fallback; /* may be NULL */
    bool repeats;         /* at most one option of a kind does */
};

struct export_request {
    const struct policy *policy;
    const char *values[EXPORT_MOST_OPTIONS]; /* in the order of the kind's options */
    struct strv *repeated;                   /* the values of the option that repeats */
    const struct strv *command;              /* the operands, if the kind takes a command */
};

struct export_file {
    char *name; /* relative and clean; it may have directories */
    struct buf content;
    mode_t mode;
};

/* Zero-initialise it. */
struct export_result {
    struct export_file *files;
    size_t file_count;
    struct strv unexpressed; /* "RULE: why", for each rule that the target does not enforce */
    struct strv advice;      /* sentences on what the user does next */
};

struct export_kind {
    const char *name;
    const char *summary; /* one line, lower case, no full stop */
    /* Where the files go without --output: relative to the workspace, or "-" for stdout. */
    const char *directory;
    bool takes_command;
    struct export_option options[EXPORT_MOST_OPTIONS];
    int (*make)(const struct export_request *request, struct export_result *result,
                struct error *err);
};

extern const struct export_kind export_kind_claude_managed, export_kind_devcontainer,
    export_kind_kubernetes, export_kind_srt;

/* A name that passes needs no escapes in any format. NULL passes. */
MUST_USE int export_check_image(const char *flag, const char *name, struct error *err);

/* Takes over `content` and leaves it empty. */
void export_add_file(struct export_result *result, const char *name, mode_t mode,
                     struct buf *content);
/* The value, indented, with a final newline. The caller frees it. */
MUST_USE char *export_json_text(const json_t *value);
/* Adds a file with that text. Takes `document`. */
void export_add_document(struct export_result *result, const char *name, mode_t mode,
                         json_t *document);

/* Whether a rule is in force and is the user's: no default, and no scalar that a higher layer
 * overrides. */
bool export_rule_counts(const struct policy *policy, const struct rule *rule);
/* Records that the target does not enforce a rule, unless that is a switch which is off or `why` is
 * NULL. `why` is lower case, with no full stop. */
void export_unexpressed(struct export_result *result, const struct rule *rule, const char *why);

void export_result_free(struct export_result *result);
#define autoexport __attribute__((cleanup(export_result_free)))
