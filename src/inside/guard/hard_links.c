#include "inside/guard/hard_links.h"

#include "inside/guard/place.h"
#include "inside/landlock/lookup.h"
#include "lib/base/copy.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/undo_notices.h"
#include "lib/policy/protected.h"

#include <stdio.h>

enum {
    MOST_DEPTH = 256,
};

struct inode_key {
    char text[48];
};

static struct inode_key key_of(dev_t device, ino_t inode)
{
    struct inode_key key;
    (void)snprintf(key.text, sizeof key.text, "%jx:%jx", (uintmax_t)device, (uintmax_t)inode);
    return key;
}

void hard_links_note(struct hard_links *links, const struct stat *file)
{
    hold_lock(&links->lock);
    (void)set_add(links->inside, key_of(file->st_dev, file->st_ino).text);
}

/* Takes `fd`. A listing gives the inodes, so only a file that is met twice costs a stat(). A
 * directory that is shown twice counts once. */
static void count_names(int fd, int depth, json_t *counts, json_t *inside)
{
    autoclose int owned = fd;
    struct stat status;
    if (fd < 0 || depth > MOST_DEPTH || fstat(fd, &status) < 0 ||
        !set_add(counts, key_of(status.st_dev, status.st_ino).text))
        return;
    dev_t device = status.st_dev;
    __attribute__((cleanup(directory_close))) DIR *directory = fdopendir(fd);
    owned = directory ? -1 : fd;
    for (const struct dirent *entry; directory && (entry = directory_next(directory));) {
        if (entry->d_type == DT_DIR)
            count_names(openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
                        depth + 1, counts, inside);
        if (entry->d_type != DT_REG)
            continue;
        struct inode_key key = key_of(device, entry->d_ino);
        json_int_t count = json_integer_value(json_object_get(counts, key.text)) + 1;
        (void)json_object_set_new(counts, key.text, json_integer(count));
        if (count > 1 && fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (json_int_t)status.st_nlink == count)
            (void)set_add(inside, key.text);
    }
}

/* Under the exclusive lock if `may_count`, so that no name moves during the walk. */
static bool is_inside(struct guard *guard, const struct stat *file, bool may_count)
{
    struct hard_links *links = &guard->hard_links;
    struct inode_key key = key_of(file->st_dev, file->st_ino);
    hold_lock(&links->lock);
    if (may_count && !links->counted && !set_has(links->inside, key.text)) {
        autojson json_t *counts = json_object();
        for_each_rule (grant, guard->config.policy, KEY_ALLOW_WRITE) {
            if (!grant->glob && !streq(grant->real, "/"))
                count_names(open(grant->real, O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0, counts,
                            links->inside);
        }
        links->counted = true;
    }
    return set_has(links->inside, key.text);
}

long hard_links_copy(const struct call *call, int object, int directory, const char *name,
                     unsigned flags)
{
    autofree char *temporary = xasprintf(COPY_PREFIX "%d", (int)call->worker->thread);
    autoclose int from = place_reopen(call, object, O_RDONLY | O_NONBLOCK);
    if (from < 0)
        return from;
    (void)unlinkat(directory, temporary, 0);
    autoclose int to = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return -errno;
    long result = call_result(copy_whole(from, to));
    close_fd(&to);
    if (result == 0)
        result = call_result(renameat2(directory, temporary, directory, name, flags));
    if (result < 0)
        (void)unlinkat(directory, temporary, 0);
    return result;
}

long hard_links_separate(struct call *call, struct place *place, const struct stat *file,
                         bool changes_content)
{
    bool in_grant = !layout_keeps(&call->guard->config.policy->layout, place->path);
    bool is_unkept =
        changes_content && !place->lost_name && undo_leaves_out(call->guard->checker, place->path);
    if (!is_unkept && is_inside(call->guard, file, call->exclusive && in_grant))
        return 0;
    if (!call->exclusive)
        return call_again_exclusive(call);
    /* Such a file has no name left here that could take the copy. */
    if (place->lost_name)
        return -EPERM;
    autofree char *parent = path_parent(place->path);
    autoclose int directory = place_open(call, AT_FDCWD, parent, O_DIRECTORY);
    const char *name = path_name(place->path);
    long result =
        directory < 0 ? directory : hard_links_copy(call, place->object, directory, name, 0);
    if (result < 0)
        return result;
    close_fd(&place->object);
    place->object = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return call_result(place->object < 0 ? -1 : 0);
}

long copy_onto_mount(const struct call *call, const struct place *from, const struct place *to)
{
    struct stat source;
    struct stat target;
    autoclose int moved = place_open(call, from->directory, from->name, O_NOFOLLOW);
    autoclose int mounted = place_open(call, to->directory, to->name, O_NOFOLLOW);
    struct file_op write = {.kind = WRITE_OPEN, .target = place_end(to)};
    struct file_op removal = {.kind = WRITE_REMOVE, .target = place_end(from)};
    if (fstat(moved, &source) < 0 || fstat(mounted, &target) < 0 || !S_ISREG(source.st_mode) ||
        !S_ISREG(target.st_mode) || target.st_nlink > 1 || lookup_refusal(call, &write, true) < 0 ||
        lookup_refusal(call, &removal, true) < 0)
        return -EBUSY;
    autoclose int input = place_reopen(call, moved, O_RDONLY | O_NONBLOCK);
    autoclose int output = place_reopen(call, mounted, O_WRONLY | O_NONBLOCK);
    if (input < 0 || output < 0)
        return -EBUSY;
    if (copy_bytes(input, output) < 0 || ftruncate(output, source.st_size) < 0)
        return -errno;
    return call_result(unlinkat(from->directory, from->name, 0));
}
