/* The policy's view of the host's files, for a file server that a guest talks to: the native
 * boundary's mounts, with the stage, in namespaces that have no network. The supervisor is PID 1
 * there, so nothing outlives it, and the user is root, so its programs keep their capabilities. */
#pragma once

#include "host/boundary/supervisor.h"

/* A writable tmpfs for the programs' own files. A guest has a /dev of its own. */
#define VIEW_SCRATCH "/dev/.host"

/* Like fork(), for a supervision that has only its launch. In the child the view is in place, with
 * the launch's limits, the provisions, the covers and the log; it ends with launch_fail() or
 * _exit(). Later covers reach mount namespaces that are slaves of this one. */
MUST_USE pid_t view_fork(struct supervision *supervision, struct error *err);
