#include "inside/landlock/ipc.h"

#include "inside/guard/call.h"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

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
    hold_lock(&objects->lock);
    while (objects->count > 0)
        (void)control(&objects->list[--objects->count], IPC_RMID);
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

/* shmget, semget and msgget. The first two have a size. */
long serve_ipc_get(struct call *call)
{
    struct ipc_objects *objects = &call->guard->ipc_objects;
    int get = call->number;
    int flags = call->flags;
    key_t key = (key_t)call->values[0];
    hold_lock(&objects->lock);
    const struct ipc_object *known = find_key(objects, get, key);
    if (known)
        return (flags & IPC_CREAT) && (flags & IPC_EXCL) ? -EEXIST : known->id;
    if (key != IPC_PRIVATE && !(flags & IPC_CREAT))
        return -ENOENT;
    flags = (flags & ~(S_IRWXG | S_IRWXO)) | IPC_CREAT;
    long id = call_result(get == SYS_msgget ? msgget(IPC_PRIVATE, flags)
                                            : syscall(get, IPC_PRIVATE, call->values[1], flags));
    if (id >= 0)
        (void)array_add(objects->list, objects->count, (struct ipc_object){get, key, (int)id});
    return id;
}

/* The call that makes the kind of object on which this one acts. */
static int maker_for(int number)
{
    if (number == SYS_shmat || number == SYS_shmctl)
        return SYS_shmget;
    bool on_queue = number == SYS_msgsnd || number == SYS_msgrcv || number == SYS_msgctl;
    return on_queue ? SYS_msgget : SYS_semget;
}

long serve_on_ipc(struct call *call)
{
    struct ipc_objects *objects = &call->guard->ipc_objects;
    int get = maker_for(call->number);
    hold_lock(&objects->lock);
    for (size_t i = 0; i < objects->count; i++) {
        if (objects->list[i].get == get && objects->list[i].id == (int)call->values[0])
            return CALL_CONTINUE;
    }
    return -EINVAL;
}
