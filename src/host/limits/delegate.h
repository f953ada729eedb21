/* Version 2 gives controllers to the children of a cgroup only while no process is in it. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

/* Zero-initialise it. */
struct delegation {
    char *parent;        /* where a cgroup with the controllers can be made */
    char *leaf;          /* where the launcher has moved to empty `parent`, or NULL */
    struct strv enabled; /* the controllers that were turned on in `parent` */
};

/* Uses the current cgroup if it already passes the controllers on, or if it is writable and holds
 * only this process. Otherwise asks systemd for a delegated scope. */
MUST_USE int delegation_acquire(const struct strv *controllers, struct delegation *delegation,
                                struct error *err);
/* Puts `parent` back as it was. The cgroups made in it must be gone. */
void delegation_restore(const struct delegation *delegation);
void delegation_free(struct delegation *delegation);
