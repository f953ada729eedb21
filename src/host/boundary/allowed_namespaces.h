/* Which of the native boundary's namespaces this machine allows. */
#pragma once

#include "lib/base/error.h"

enum allowed_namespaces {
    NAMESPACES_NONE,
    NAMESPACES_BUT_PIDS, /* a new /proc is refused, as in rootless podman */
    NAMESPACES_ALL,
};

/* It tries them, once. With NAMESPACES_NONE, `why` has the cause and the fix. */
enum allowed_namespaces allowed_namespaces(struct error *why);
