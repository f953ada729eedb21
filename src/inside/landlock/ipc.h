/* System V objects, where the sandbox shares their namespace with the host. The guard makes each as
 * a private one, keeps its key to itself, and lets no other be named. */
#pragma once

#include <pthread.h>
#include <sys/ipc.h>

struct ipc_objects {
    pthread_mutex_t lock;
    struct ipc_object {
        int get; /* the call that made it */
        key_t key;
        int id;
    } * list;
    size_t count;
};

/* When the sandbox has ended. */
void ipc_objects_remove(struct ipc_objects *objects);
