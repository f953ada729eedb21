#include "host/report/spool.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>

enum {
    MOST_QUEUED_BYTES = 4 << 20,
    STALLED_AFTER_MS = 5000,
};

struct line {
    STAILQ_ENTRY(line) link;
    size_t len;
    char text[];
};

struct spool {
    int fd;
    bool is_regular;
    bool has_thread;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    STAILQ_HEAD(, line) queue;
    size_t queued_bytes; /* with those of the line that is being written */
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

static struct line *take_line(struct spool *spool)
{
    struct line *line = STAILQ_FIRST(&spool->queue);
    if (line)
        STAILQ_REMOVE_HEAD(&spool->queue, link);
    return line;
}

static void *write_queue(void *argument)
{
    struct spool *spool = argument;
    (void)pthread_mutex_lock(&spool->lock);
    while (!spool->closed) {
        autofree struct line *line = spool->failure ? NULL : take_line(spool);
        if (!line) {
            (void)pthread_cond_wait(&spool->changed, &spool->lock);
            continue;
        }
        (void)pthread_mutex_unlock(&spool->lock);
        int failure = write_all(spool->fd, line->text, line->len) < 0 ? errno : 0;
        (void)pthread_mutex_lock(&spool->lock);
        spool->failure = failure;
        spool->queued_bytes -= line->len;
        spool->moved_ms = now_ms();
        (void)pthread_cond_broadcast(&spool->changed);
    }
    (void)pthread_mutex_unlock(&spool->lock);
    destroy(spool);
    return NULL;
}

static bool start_thread(struct spool *spool)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = pthread_create(&thread, NULL, write_queue, spool) == 0;
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        (void)pthread_detach(thread);
    return started;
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
    STAILQ_INIT(&spool->queue);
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
        spool->has_thread = start_thread(spool);
    if (!spool->has_thread)
        return result_of(write_now(spool, line));
    (void)pthread_mutex_lock(&spool->lock);
    int code = wait_until_at_most(spool, MOST_QUEUED_BYTES);
    if (code == 0) {
        size_t len = strlen(line);
        struct line *copy = xmalloc(sizeof *copy + len + 1);
        copy->len = len;
        memcpy(copy->text, line, len + 1);
        STAILQ_INSERT_TAIL(&spool->queue, copy, link);
        if (spool->queued_bytes == 0)
            spool->moved_ms = now_ms();
        spool->queued_bytes += len;
        (void)pthread_cond_broadcast(&spool->changed);
    }
    (void)pthread_mutex_unlock(&spool->lock);
    return result_of(code);
}

int spool_drain(struct spool *spool)
{
    (void)pthread_mutex_lock(&spool->lock);
    int code = wait_until_at_most(spool, 0);
    (void)pthread_mutex_unlock(&spool->lock);
    return result_of(code);
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (!spool->has_thread) {
        destroy(spool);
        return;
    }
    (void)pthread_mutex_lock(&spool->lock);
    (void)wait_until_at_most(spool, 0);
    for (struct line *line; (line = take_line(spool));)
        free(line);
    spool->closed = true;
    (void)pthread_cond_broadcast(&spool->changed);
    (void)pthread_mutex_unlock(&spool->lock);
}
