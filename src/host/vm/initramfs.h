/* The guest's first files: two programs, and the kernel's modules for the channel and the files. */
#pragma once

#include "host/vm/kernel.h"

/* Returns the path of an archive in the directory `cache`, which the caller frees, or NULL. It is
 * made again whenever the kernel, its list of modules or one of bawn's programs in the directory
 * `programs` has changed. */
MUST_USE char *initramfs_get(const struct kernel *kernel, const char *programs, const char *cache,
                             struct error *err);
