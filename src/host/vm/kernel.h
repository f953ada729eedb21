/* The kernel that a virtual machine boots: the one named with --kernel, or one of the host's. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/error.h"

struct kernel {
    char *image;
    char *modules; /* its directory in lib/modules, or NULL if it has none */
};

/* `named` may be NULL. `root` is "" but in tests. Prefers the running kernel to the newest. */
MUST_USE int kernel_find(const char *root, const char *named, struct kernel *kernel,
                         struct error *err);
void kernel_free(struct kernel *kernel);
#define autokernel __attribute__((cleanup(kernel_free)))

/* The release, as `uname -r` would give it, from the start of a bzImage. NULL for anything else.
 * The caller frees it. */
MUST_USE char *kernel_release(struct cursor head);
