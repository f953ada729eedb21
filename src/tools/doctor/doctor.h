/* Whether this machine can run a sandbox. Each error and fix is the one that a run would give. */
#pragma once

#include "host/settings/settings.h"
#include "tools/findings/findings.h"

/* A way of working, and the boundary that suits it. */
struct purpose {
    const char *name;
    const char *boundaries; /* best first, separated by spaces */
    const char *flags;
    bool unattended; /* needs a stage and limits */
    const char *risk;
};

/* NULL, with the error set, for an unknown name. */
const struct purpose *purpose_find(const char *name, struct error *err);

struct advice {
    char *boundary;
    bool can_run;
    char *command;
    char *risk;
};

/* `usable` names the boundaries that can run. Free the result with advice_free(). */
void purpose_advise(const struct purpose *purpose, const struct strv *usable,
                    struct advice *advice);
void advice_free(struct advice *advice);

/* A lack is a problem if the policy or the purpose, which may be NULL, needs the thing, and else a
 * warning. Adds the boundaries that can run to `usable`. The caller must have one thread. */
void doctor_examine(const struct settings_request *request, const struct purpose *purpose,
                    struct findings *found, struct strv *usable);
