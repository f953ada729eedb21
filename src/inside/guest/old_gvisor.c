#include "inside/guest/old_gvisor.h"

#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/protocol/start.h"

#define PRELOAD "LD_PRELOAD="

void old_gvisor_mend_stat(struct strv *environment)
{
    autofree char *program = self_executable();
    /* The loader would split the path there. */
    if (strpbrk(program, ": "))
        return;
    const char *others = "";
    for_each_string (entry, environment) {
        if (starts_with(*entry, PRELOAD))
            others = *entry + strlen(PRELOAD);
    }
    autofree char *change =
        xasprintf(PRELOAD "%s%s%s" GUEST_STAT_LIBRARY, others, *others ? ":" : "", program);
    environment_change(environment, change);
}
