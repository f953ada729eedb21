/* A delegation on a file (Linux 6.19) makes whoever would replace, move or write it wait until the
 * holder has been told, by SIGRTMIN with the descriptor in si_fd, and has released it. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>

/* Opens a regular file for the calls below; -1 for anything else. */
MUST_USE int delegation_open(const char *path);
/* -1 with errno set: EAGAIN while the file is being changed, another if it can have none. */
MUST_USE int delegation_take(int file);
void delegation_release(int file);
/* False once someone waits for it. */
bool delegation_stands(int file);
