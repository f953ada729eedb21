#include "host/report/spool.h"

#include "lib/base/io.h"
#include "lib/base/lock.h"
#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/base/thread.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_QUEUED_BYTES = 4 << 20,
    STALLED_AFTER_MS = 5000,
};

struct spool {
    int fd;
    bool is_regular;
    bool has_thread;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct strv queue;
    size_t queued_bytes; /* with those of the lines that the thread has taken */
    int64_t moved_ms;    /* when the thread last finished a line, or was given work */
    int failure;
    bool closed; /* the thread then frees the spool, since it may be stuck in write() */
};

static void destroy(struct spool *spool)
{
    close_fd(&spool->fd);
    (void)pthread_mutex_destroy(&spool->lock);
    (void)pthread_cond_destroy(&spool->changed);
    free(spool);
}

/* With the lock held, which it gives up during each write. */
static void write_lines(struct spool *spool)
{
    autostrv struct strv lines = spool->queue;
    spool->queue = (struct strv){0};
    for (size_t i = 0; i < lines.count && !spool->closed && !spool->failure; i++) {
        size_t len = strlen(lines.items[i]);
        (void)pthread_mutex_unlock(&spool->lock);
        int failure = write_all(spool->fd, lines.items[i], len) < 0 ? errno : 0;
        (void)pthread_mutex_lock(&spool->lock);
        spool->failure = failure;
        spool->queued_bytes -= len;
        spool->moved_ms = now_ms();
        (void)pthread_cond_broadcast(&spool->changed);
    }
}

static void *write_queue(void *argument)
{
    struct spool *spool = argument;
    (void)pthread_mutex_lock(&spool->lock);
    while (!spool->closed) {
        if (spool->queue.count > 0)
            write_lines(spool);
        else
            (void)pthread_cond_wait(&spool->changed, &spool->lock);
    }
    (void)pthread_mutex_unlock(&spool->lock);
    destroy(spool);
    return NULL;
}

/* With the lock held. Returns an errno value. */
static int wait_until_at_most(struct spool *spool, size_t bytes)
{
    while (!spool->failure && spool->queued_bytes > bytes) {
        int64_t until = spool->moved_ms + STALLED_AFTER_MS;
        if (now_ms() >= until)
            return ETIMEDOUT;
        (void)pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC,
                                     &(struct timespec){until / 1000, until % 1000 * 1000000});
    }
    return spool->failure;
}

static int result_of(int code)
{
    errno = code;
    return code ? -1 : 0;
}

/* Returns an errno value. */
static int write_now(const struct spool *spool, const char *line)
{
    struct pollfd room = {.fd = spool->fd, .events = POLLOUT};
    if (!spool->is_regular && poll(&room, 1, STALLED_AFTER_MS) == 0)
        return ETIMEDOUT;
    return write_all(spool->fd, line, strlen(line)) < 0 ? errno : 0;
}

struct spool *spool_open(int fd, const char *first_line)
{
    struct stat status;
    struct spool *spool = xmalloc(sizeof *spool);
    *spool = (struct spool){.fd = fd,
                            .is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    int code = write_now(spool, first_line);
    if (code == 0)
        return spool;
    destroy(spool);
    errno = code;
    return NULL;
}

int spool_add(struct spool *spool, const char *line)
{
    if (!spool->is_regular && !spool->has_thread)
        spool->has_thread = thread_start(write_queue, spool) == 0;
    if (!spool->has_thread)
        return result_of(write_now(spool, line));
    hold_lock(&spool->lock);
    int code = wait_until_at_most(spool, MOST_QUEUED_BYTES);
    if (code != 0)
        return result_of(code);
    strv_add(&spool->queue, line);
    if (spool->queued_bytes == 0)
        spool->moved_ms = now_ms();
    spool->queued_bytes += strlen(line);
    (void)pthread_cond_broadcast(&spool->changed);
    return 0;
}

int spool_drain(struct spool *spool)
{
    hold_lock(&spool->lock);
    return result_of(wait_until_at_most(spool, 0));
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (!spool->has_thread) {
        destroy(spool);
        return;
    }
    hold_lock(&spool->lock);
    (void)wait_until_at_most(spool, 0);
    strv_free(&spool->queue);
    spool->closed = true;
    (void)pthread_cond_broadcast(&spool->changed);
}
