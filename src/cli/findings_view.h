/* How doctor, verify and check print what they found. */
#pragma once

#include "tools/findings/findings.h"

enum {
    EXIT_FINDINGS = 1,
};

/* Prints "LABEL TEXT" on a line of stdout, with the text escaped. */
void view_line(const char *label, const char *text);
void view_findings(const struct findings *list);
/* A closing line: `clean` if nothing is amiss, else the counts of problems and warnings. */
void view_totals(const struct findings *list, const char *clean);
/* {"ok": ..., "results": [...]}, to which a command may add. */
MUST_USE json_t *view_to_json(const struct findings *list, bool ok);
