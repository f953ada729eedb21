/* SIGSTOP would show to shells as a stopped job, and a cgroup's freezer needs a delegated cgroup. A
 * tracer's stop shows to nobody, and the kernel ends it when the tracing thread ends. */
#include "inside/monitor/pause.h"

#include "inside/monitor/descendants.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

enum {
    MOST_WAIT_MS = 200,
    STEP_US = 50,
};

struct pause {
    int socket;
    pid_t thread;
    sem_t done;
};

/* Returns whether the thread was running, or could have started another. */
static bool stop_thread(pid_t id)
{
    if (ptrace(PTRACE_SEIZE, id, NULL, NULL) == 0)
        return ptrace(PTRACE_INTERRUPT, id, NULL, NULL) == 0;
    struct process_facts facts;
    return process_facts_read(id, &facts) && facts.is_running;
}

static bool stop_all(void)
{
    autostrv struct strv processes = {0};
    bool moving = false;
    descendants_list(&processes);
    for_each_string (process, &processes) {
        autofree char *tasks = xasprintf("/proc/%s/task", *process);
        for_each_entry (thread, listing, tasks)
            moving |= stop_thread((pid_t)strtol(thread->d_name, NULL, 10));
    }
    return moving;
}

static void *hold_still(void *argument)
{
    struct pause *pause = argument;
    pause->thread = gettid();
    for (int64_t end = now_ms() + MOST_WAIT_MS; stop_all() && now_ms() < end;)
        (void)usleep(STEP_US);
    char byte = 0;
    if (send(pause->socket, &byte, 1, MSG_NOSIGNAL) == 1)
        (void)!TEMP_FAILURE_RETRY(read(pause->socket, &byte, 1));
    (void)sem_post(&pause->done);
    return NULL;
}

void pause_until_closed(int socket)
{
    struct pause pause = {.socket = socket};
    if (sem_init(&pause.done, 0, 0) < 0 || thread_start(hold_still, &pause) < 0)
        return;
    (void)TEMP_FAILURE_RETRY(sem_wait(&pause.done));
    /* Until the thread is gone, waitpid() would report its stops as the command's. */
    while (tgkill(getpid(), pause.thread, 0) == 0)
        (void)usleep(STEP_US);
    (void)sem_destroy(&pause.done);
}
