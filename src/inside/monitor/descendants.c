#include "inside/monitor/descendants.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    MOST_STAT_BYTES = 1024,
    MOST_GENERATIONS = 1 << 16,
};

bool process_facts_read(pid_t id, struct process_facts *facts)
{
    char text[MOST_STAT_BYTES] = "";
    autofree char *path = xasprintf("/proc/%d/stat", id);
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* The name may hold anything, but no later field holds a bracket. */
    char *at = fd < 0 || read(fd, text, sizeof text - 1) <= 0 ? NULL : strrchr(text, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    facts->is_running = starts_with(at, ") R");
    facts->parent = (pid_t)strtol(at + strlen(") S "), &at, 10);
    (void)strtol(at, &at, 10); /* the group */
    (void)strtol(at, &at, 10); /* the session */
    facts->terminal = (unsigned)strtol(at, NULL, 10);
    return true;
}

bool descendants_include(pid_t id)
{
    struct process_facts facts = {.parent = id};
    for (int generation = 0; generation < MOST_GENERATIONS && facts.parent > 0; generation++) {
        pid_t at = facts.parent;
        if (!process_facts_read(at, &facts)) {
            if (at == id)
                return false;
            facts.parent = id; /* an ancestor has just ended, so it has a new one */
        } else if (facts.parent == getpid()) {
            return true;
        }
    }
    return false;
}

void descendants_list(struct strv *ids)
{
    for_each_entry (entry, listing, "/proc") {
        uint64_t id = 0;
        if (parse_uint(entry->d_name, INT_MAX, &id) && (pid_t)id != getpid() &&
            (getpid() == 1 || descendants_include((pid_t)id)))
            strv_add(ids, entry->d_name);
    }
}

/* Only a child keeps its id until it is reaped. The others become children as their parents die. */
static void kill_children(void)
{
    for_each_entry (entry, listing, "/proc") {
        uint64_t id = 0;
        struct process_facts facts;
        if (parse_uint(entry->d_name, INT_MAX, &id) && process_facts_read((pid_t)id, &facts) &&
            facts.parent == getpid())
            (void)kill((pid_t)id, SIGKILL);
    }
}

void descendants_end(void)
{
    if (getpid() == 1)
        (void)kill(-1, SIGKILL);
    for (pid_t ended; (ended = waitpid(-1, NULL, __WALL | (getpid() == 1 ? 0 : WNOHANG))) >= 0;) {
        if (ended == 0) {
            kill_children();
            (void)usleep(100);
        }
    }
}
