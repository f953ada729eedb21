#include "host/secret_files/stamps.h"

#include "host/settings/record.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    MOST_HELPERS = 7,
    PATHS_WORTH_A_HELPER = 256,
    BATCH = 32,
};

struct work {
    int root;
    const char *const *paths;
    uint64_t *stamps;
    size_t count;
    atomic_size_t next;
};

uint64_t stamp_of_directory(int root, const char *path)
{
    struct stat status;
    return fstatat(root, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)
               ? change_stamp(&status)
               : NOT_A_DIRECTORY;
}

static void *take_batches(void *argument)
{
    struct work *work = argument;
    for (size_t first; (first = atomic_fetch_add(&work->next, BATCH)) < work->count;) {
        for (size_t i = first; i < first + BATCH && i < work->count; i++)
            work->stamps[i] = stamp_of_directory(work->root, work->paths[i]);
    }
    return NULL;
}

/* Left to itself, the scheduler of a virtual machine queues a new thread behind its maker. */
static size_t start_helpers(struct work *work, pthread_t *helpers)
{
    cpu_set_t others;
    pthread_attr_t attributes;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof others, &others) < 0 ||
        pthread_attr_init(&attributes) != 0)
        return 0;
    CPU_CLR((size_t)own, &others);
    size_t count = 0;
    if (pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0) {
        while (count < MOST_HELPERS && count < (size_t)CPU_COUNT(&others) &&
               count < work->count / PATHS_WORTH_A_HELPER &&
               pthread_create(&helpers[count], &attributes, take_batches, work) == 0)
            count++;
    }
    (void)pthread_attr_destroy(&attributes);
    return count;
}

uint64_t *stamps_of_directories(int root, const char *const *paths, size_t count)
{
    struct work work = {root, paths, xcalloc(count + 1, sizeof(uint64_t)), count, 0};
    pthread_t helpers[MOST_HELPERS];
    size_t started = count < PATHS_WORTH_A_HELPER ? 0 : start_helpers(&work, helpers);
    (void)take_batches(&work);
    while (started > 0)
        (void)pthread_join(helpers[--started], NULL);
    return work.stamps;
}
