#include "inside/guard/proclink.h"

#include "inside/monitor/descendants.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/confine/privilege.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

/* Where in /proc a directory is. */
struct spot {
    bool root;
    pid_t task;       /* whose it is, or 0 */
    bool descriptors; /* it is that task's fd/ */
    bool own;         /* the task is the caller, or the leader of its process */
    pid_t process;    /* the caller's */
};

static pid_t take_id(const char **text, const char *before)
{
    if (!starts_with(*text, before))
        return 0;
    char *end = NULL;
    long id = strtol(*text + strlen(before), &end, 10);
    if (id > 0)
        *text = end;
    return (pid_t)id;
}

/* Returns 0 outside procfs and 1 inside. Another mount of it than the sandbox's is refused. */
static int find_spot(struct call *call, int directory, struct spot *spot)
{
    struct statfs filesystem;
    if (fstatfs(directory, &filesystem) < 0)
        return -EACCES;
    if (filesystem.f_type != PROC_SUPER_MAGIC)
        return 0;
    autofree char *path = NULL;
    struct statx status;
    struct caller_status caller;
    if (place_status(directory, &status) < 0 || place_real_path(call, directory, &path) < 0 ||
        place_mount(call, directory, &status, path) != MOUNT_PROC ||
        caller_status(call, &caller) < 0 || !(streq(path, "/proc") || starts_with(path, "/proc/")))
        return -EACCES;
    const char *rest = path;
    pid_t process = take_id(&rest, "/proc/");
    pid_t thread = take_id(&rest, "/task/");
    pid_t task = thread ? thread : process;
    *spot = (struct spot){
        .root = streq(path, "/proc"),
        .task = task,
        .descriptors = task && streq(rest, "/fd"),
        .own = task == call->thread || task == caller.process,
        .process = caller.process,
    };
    return 1;
}

bool proclink_is_own_descriptor(struct call *call, const struct place *place)
{
    struct spot spot;
    return find_spot(call, place->directory, &spot) == 1 && spot.own && spot.descriptors;
}

static int own_descriptor(struct call *call, struct place *place)
{
    uint64_t number = 0;
    if (!parse_uint(place->name, INT_MAX, &number))
        return -ENOENT;
    int fd = caller_descriptor(call, (int)number);
    int access = fd < 0 ? 0 : caller_access(call, (int)number, fd);
    place->held_open = access & W_OK;
    place->held_readable = access & R_OK;
    return fd == -EBADF ? -ENOENT : fd;
}

static int jump(const struct place *place)
{
    return (int)call_result(openat(place->directory, place->name, O_PATH | O_CLOEXEC));
}

/* The kernel lets a thread into its own process whatever its rights, so init is refused by hand.
 * The directory pins its task: if that is init's and still there to be followed, it is found. */
static int jump_into_other(struct call *call, const struct place *place, pid_t task)
{
    if (guard_owns_thread(call->guard, task) || (getpid() != 1 && !descendants_include(task)) ||
        privilege_keep_ptrace(false) < 0)
        return -EACCES;
    int fd = jump(place);
    if (privilege_keep_ptrace(true) < 0)
        guard_abort(call->guard, "regain its capability");
    return fd;
}

int proclink_follow(struct call *call, struct place *place, char *text, int *target)
{
    struct spot spot;
    int result = find_spot(call, place->directory, &spot);
    if (result <= 0)
        return result;
    if (spot.task) {
        if (!spot.own)
            *target = jump_into_other(call, place, spot.task);
        else
            *target = spot.descriptors ? own_descriptor(call, place) : jump(place);
        return *target < 0 ? *target : 1;
    }
    if (spot.root && streq(place->name, "self"))
        (void)snprintf(text, PATH_MAX, "%d", spot.process);
    else if (spot.root && streq(place->name, "thread-self"))
        (void)snprintf(text, PATH_MAX, "%d/task/%d", spot.process, call->thread);
    else if (readlinkat(place->object, "", text, PATH_MAX - 1) < 0)
        return -errno;
    return 1;
}
