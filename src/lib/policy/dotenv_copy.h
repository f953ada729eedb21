/* A file of variables less its secrets. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/strv.h"

/* Zero-initialise it. */
struct dotenv_copy {
    struct buf text;
    struct strv names;  /* of the variables that were left out */
    size_t other_lines; /* left out because they are not understood, or in a script are secret */
};

/* Comments are left out too, because people keep old values in them. In a script, a line that
 * assigns nothing stays unless it shows a secret. The time taken is linear in the length. */
void dotenv_copy_make(const char *text, bool is_script, struct dotenv_copy *copy);
void dotenv_copy_free(struct dotenv_copy *copy);

#define autodotenv __attribute__((cleanup(dotenv_copy_free)))
