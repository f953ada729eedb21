/* The sandbox's processes. As PID 1 of a namespace the caller has no others around it. Elsewhere it
 * must be a subreaper, so that none can leave its tree. */
#pragma once

#include "lib/base/macros.h"
#include "lib/base/strv.h"

#include <sys/types.h>

/* Some fields of /proc/ID/stat. */
struct process_facts {
    bool is_running;
    pid_t parent;
    dev_t terminal;
};

/* `id` is that of a process or of any thread. */
MUST_USE bool process_facts_read(pid_t id, struct process_facts *facts);

/* Whether the id is that of a process, or a thread, beneath the caller. */
bool descendants_include(pid_t id);

/* Adds the id of each, in decimal. */
void descendants_list(struct strv *ids);

/* Kills and reaps them all. */
void descendants_end(void);
