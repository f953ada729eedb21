/* One policy, written out for another system. A file export/kind_NAME.c defines `export_kind_NAME`;
 * the build collects them into `export_kinds`. A kind only makes text: tools/export/files.h writes
 * it. */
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
    const char *value_name; /* NULL for a switch */
    const char *help;       /* lower case, no full stop */
};

/* What the user gave for one option. */
struct export_choice {
    bool on;            /* a switch */
    struct strv values; /* any other option, in order */
};

struct export_request {
    const struct policy *policy;
    const struct export_choice *choices; /* in the order of the kind's options */
    const struct strv *command;          /* the operands, if the kind takes a command */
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

/* Ends in NULL. */
extern const struct export_kind *const export_kinds[];

/* The last value of the kind's option number `index`, or `fallback`. */
const char *export_value(const struct export_request *request, size_t index, const char *fallback);

/* A name that passes needs no escapes in any format. NULL passes. */
MUST_USE int export_check_image(const char *flag, const char *name, struct error *err);

/* Takes over `content` and leaves it empty. */
void export_add_file(struct export_result *result, const char *name, mode_t mode,
                     struct buf *content);
/* Adds the value, indented, with a final newline. */
void export_add_json(struct buf *out, const json_t *value);

/* Whether a rule is in force and is the user's: no default, and no scalar that a higher layer
 * overrides. */
bool export_rule_counts(const struct policy *policy, const struct rule *rule);
/* Records that the target does not enforce a rule. `why` is lower case, with no full stop. */
void export_unexpressed(struct export_result *result, const struct rule *rule, const char *why);
/* The same for each rule of a key that counts, but for a switch that is off. */
void export_unexpressed_key(struct export_result *result, const struct policy *policy, enum key key,
                            const char *why);

void export_result_free(struct export_result *result);
#define autoexport __attribute__((cleanup(export_result_free)))
