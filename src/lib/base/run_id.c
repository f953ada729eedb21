#include "lib/base/run_id.h"

#include "lib/base/macros.h"

#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

struct run_id run_id_new(void)
{
    struct run_id id;
    unsigned number = 0;
    if (getrandom(&number, sizeof number, 0) < 0)
        _exit(EXIT_BAWN);
    (void)snprintf(id.text, sizeof id.text, "%0*x", RUN_DIGITS, number);
    return id;
}
