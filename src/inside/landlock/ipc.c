#include "inside/landlock/ipc.h"

#include "inside/guard/call.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

enum {
    PERMISSIONS = 0777,
};

static int control(const struct ipc_object *object, int command)
{
    union {
        struct shmid_ds memory;
        struct msqid_ds queue;
        struct semid_ds semaphores;
    } status;
    if (object->get == SYS_shmget)
        return shmctl(object->id, command, &status.memory);
    if (object->get == SYS_msgget)
        return msgctl(object->id, command, &status.queue);
    if (command == IPC_RMID)
        return semctl(object->id, 0, command);
    return semctl(object->id, 0, command, &status.semaphores);
}

void ipc_objects_remove(struct ipc_objects *objects)
{
    (void)pthread_mutex_lock(&objects->lock);
    while (objects->count > 0)
        (void)control(&objects->list[--objects->count], IPC_RMID);
    (void)pthread_mutex_unlock(&objects->lock);
}

/* Under the lock. It forgets those that the command has removed. */
static const struct ipc_object *find_key(struct ipc_objects *objects, int get, key_t key)
{
    const struct ipc_object *found = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < objects->count; i++) {
        if (control(&objects->list[i], IPC_STAT) < 0 && errno != EACCES)
            continue;
        struct ipc_object *object = &objects->list[kept++];
        *object = objects->list[i];
        if (object->get == get && object->key == key && key != IPC_PRIVATE)
            found = object;
    }
    objects->count = kept;
    return found;
}

static long get_object(struct call *call, int get, uint64_t size, int flags)
{
    struct ipc_objects *objects = &call->guard->ipc_objects;
    key_t key = (key_t)call->values[0];
    int own_flags = (flags & ~PERMISSIONS) | (flags & S_IRWXU) | IPC_CREAT;
    (void)pthread_mutex_lock(&objects->lock);
    const struct ipc_object *known = find_key(objects, get, key);
    long id = -ENOENT;
    if (known) {
        id = (flags & IPC_CREAT) && (flags & IPC_EXCL) ? -EEXIST : known->id;
    } else if (key == IPC_PRIVATE || (flags & IPC_CREAT)) {
        id = call_result(get == SYS_msgget ? msgget(IPC_PRIVATE, own_flags)
                                           : syscall(get, IPC_PRIVATE, size, own_flags));
        objects->list = xreallocarray(objects->list, objects->count + 1, sizeof *objects->list);
        objects->list[objects->count] = (struct ipc_object){get, key, (int)id};
        objects->count += id >= 0;
    }
    (void)pthread_mutex_unlock(&objects->lock);
    return id;
}

long serve_shmget(struct call *call)
{
    return get_object(call, SYS_shmget, call->values[1], (int)call->values[2]);
}

long serve_semget(struct call *call)
{
    return get_object(call, SYS_semget, call->values[1], (int)call->values[2]);
}

long serve_msgget(struct call *call)
{
    return get_object(call, SYS_msgget, 0, (int)call->values[1]);
}

static long on_object(struct call *call, int get)
{
    struct ipc_objects *objects = &call->guard->ipc_objects;
    long result = -EINVAL;
    (void)pthread_mutex_lock(&objects->lock);
    for (size_t i = 0; i < objects->count; i++) {
        if (objects->list[i].get == get && objects->list[i].id == (int)call->values[0])
            result = CALL_CONTINUE;
    }
    (void)pthread_mutex_unlock(&objects->lock);
    return result;
}

long serve_on_shm(struct call *call)
{
    return on_object(call, SYS_shmget);
}

long serve_on_sem(struct call *call)
{
    return on_object(call, SYS_semget);
}

long serve_on_msg(struct call *call)
{
    return on_object(call, SYS_msgget);
}
