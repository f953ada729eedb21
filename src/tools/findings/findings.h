/* The answer of doctor, verify or check: a list of things that were found, good and bad. */
#pragma once

#include "lib/base/error.h"

#include <jansson.h>
#include <stdbool.h>

enum status {
    STATUS_OK,
    STATUS_NOTE,
    STATUS_SKIPPED,
    STATUS_WARNING,
    STATUS_PROBLEM,
};

struct finding {
    const char *id; /* static, and stable: scripts rely on it */
    enum status status;
    char *text;
    char *fix;          /* may be NULL, as may the rest */
    const char *reason; /* static: why this kind of finding matters */
    char *file;
    unsigned line;
};

/* Zero-initialise it. It owns the strings that are not static. */
struct findings {
    struct finding *items;
    size_t count;
};

#define autofindings __attribute__((cleanup(findings_free)))
#define for_each_finding(item, list)                                                               \
    for (const struct finding *item = (list)->items; item && item < (list)->items + (list)->count; \
         item++)

/* The result is valid until the next addition. `fix` is copied, and may be NULL or empty. */
struct finding *findings_add(struct findings *list, const char *id, enum status status,
                             const char *fix, const char *format, ...) PRINTF_LIKE(5, 6);
size_t findings_count(const struct findings *list, enum status status);
/* {"ok": ..., "results": [...]}. A result leaves out the members that have no value. */
MUST_USE json_t *findings_to_json(const struct findings *list, bool ok);
void findings_free(struct findings *list);

/* "ok", "note", "skipped", "warning" or "problem". */
const char *status_name(enum status status);
