/* Where the user's package managers download from. */
#pragma once

#include "lib/base/strv.h"
#include "lib/policy/policy.h"

struct ecosystem {
    const char *name;
    /* Separated by spaces. */
    const char *markers;   /* files that show that a project uses it */
    const char *variables; /* patterns of variables that hold URLs */
    const char *files;     /* ~/PATH, an absolute path, or $VARIABLE[/PATH] */
    const char *keys;
    /* Where none is configured: a command that prints the usual URLs, or else those URLs. */
    const char *ask[5];
    const char *usual;
};

/* Ends with a NULL name. */
extern const struct ecosystem ecosystems[];

/* Whether the workspace, or a directory directly in it, has one of the markers. */
bool ecosystem_is_used(const struct ecosystem *ecosystem, const char *workspace);
/* The project's own files are not read: whoever wrote them could name any host. */
void ecosystem_hosts(const struct ecosystem *ecosystem, const char *home, struct strv *hosts);
void ecosystem_usual_hosts(const struct ecosystem *ecosystem, const struct policy *policy,
                           struct strv *hosts);
