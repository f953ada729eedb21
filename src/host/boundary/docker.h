/* Which daemon docker's client would talk to. Asking the client would slow every start. */
#pragma once

#include <stdbool.h>

/* A rootless daemon is reached through a socket of the user's own. */
bool docker_is_rootless(void);
