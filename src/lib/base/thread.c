#include "lib/base/thread.h"

#include <errno.h>
#include <signal.h>

enum {
    STACK_BYTES = 1 << 20,
    SMALL_STACK_BYTES = 256 << 10,
};

static pthread_rwlock_t starts = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

int thread_start(void *(*body)(void *), void *argument)
{
    sigset_t all;
    (void)sigfillset(&all);
    pthread_attr_t attributes;
    (void)pthread_attr_init(&attributes);
    (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
    (void)pthread_attr_setsigmask_np(&attributes, &all);
    pthread_t thread;
    (void)pthread_rwlock_wrlock(&starts);
    int code = pthread_create(&thread, &attributes, body, argument);
    (void)pthread_rwlock_unlock(&starts);
    (void)pthread_attr_destroy(&attributes);
    errno = code;
    return code ? -1 : 0;
}

int thread_start_small(pthread_t *thread, void *(*body)(void *), void *argument)
{
    pthread_attr_t attributes;
    (void)pthread_attr_init(&attributes);
    (void)pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    int code = pthread_create(thread, &attributes, body, argument);
    (void)pthread_attr_destroy(&attributes);
    errno = code;
    return code ? -1 : 0;
}

void thread_hold_starts(void)
{
    (void)pthread_rwlock_rdlock(&starts);
}

void thread_release_starts(void)
{
    (void)pthread_rwlock_unlock(&starts);
}
