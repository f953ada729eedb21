/* What a withheld file reads as. Only the launcher may call these: they read real secrets. */
#pragma once

#include "lib/base/io.h"
#include "lib/policy/policy.h"
#include "lib/policy/secret_file.h"

enum {
    MOST_COPIED_BYTES = 1 << 20,
};

enum secret_copy {
    SECRET_COPY_NONE,     /* the file cannot be shown in part */
    SECRET_COPY_COMPLETE, /* it holds no secret */
    SECRET_COPY_PARTIAL,
};

/* Adds the copy of the file at `real`, whose first line says what is missing and how to get it. */
enum secret_copy secret_copy_make(const struct policy *policy, enum secret_file kind,
                                  const char *real, struct buf *copy);
/* The same for a repository's config. */
enum secret_copy secret_copy_of_config(const struct policy *policy, const char *real,
                                       struct buf *copy);
/* Whether the file holds something that its copy would lack. */
bool secret_copy_differs(const struct policy *policy, enum secret_file kind, const char *real);
