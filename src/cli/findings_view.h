/* How doctor, verify and check print what they found. */
#pragma once

#include "tools/findings/findings.h"

enum {
    EXIT_FINDINGS = 1,
};

/* Each finding, and a closing line: `clean` if nothing is amiss, else the counts of problems and
 * warnings. */
void view_findings(const struct findings *list, const char *clean);
