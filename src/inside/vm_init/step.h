/* Steps that must succeed. One that fails says so on the console and ends the machine. */
#pragma once

#include "lib/base/macros.h"

/* Returns `result` unless it is negative. */
int must(long result, const char *action, const char *object);
void must_mount(const char *source, const char *target, const char *type, unsigned long flags,
                const char *options);
/* Writes to a control file of the kernel's. */
void must_set(const char *path, const char *format, ...) PRINTF_LIKE(2, 3);
