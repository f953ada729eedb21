/* The calls that make, remove and move names. None of them follows its last component. */
#include "inside/guard/place.h"
#include "lib/base/mem.h"
#include "lib/base/move_directory.h"
#include "lib/base/text.h"
#include "lib/checks/undo_notices.h"

#include <stdio.h>

/* The name as the caller spelled it, since a final slash changes the kernel's answer. */
static char *spelling(const struct place *place)
{
    return xasprintf("%s%s", place->name, place->slash ? "/" : "");
}

/* Returns true to go ahead, also where the kernel is sure to refuse and knows best how. */
static bool admit_name(struct call *call, const struct place *place, struct file_op op,
                       long *result)
{
    if (place_is_dots(place))
        return true;
    *result = CALL_CONTINUE;
    op.target = place_end(place);
    return place->mount == MOUNT_TREE && call_admit(call, &op, result);
}

long serve_mkdir(struct call *call)
{
    autoplace struct place place = PLACE_INIT;
    struct file_op op = {.kind = WRITE_MKDIR};
    long result = place_of_name(call, &call->paths[0], &place);
    /* Node's tools make each directory again for every file in it. */
    struct stat status;
    if (result == 0 && !call->guard->config.view &&
        fstatat(place.directory, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return -EEXIST;
    if (result == 0)
        result = caller_adopt_umask(call);
    op.mode = (mode_t)call->values[0] & ACCESSPERMS & ~call->worker->umask;
    if (result != 0 || !admit_name(call, &place, op, &result))
        return result;
    return call_result(
        mkdirat(place.directory, place.name, caller_mode(call, place.directory, call->values[0])));
}

long serve_mknod(struct call *call)
{
    mode_t mode = (uint16_t)call->values[0];
    /* Whatever else it is, the kernel or Landlock refuses it: the mode is in a register. */
    if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode) && (mode & S_IFMT))
        return S_ISCHR(mode) || S_ISBLK(mode) ? -EPERM : CALL_CONTINUE;
    autoplace struct place place = PLACE_INIT;
    struct file_op op = {.kind = WRITE_MKNOD};
    long result = caller_adopt_umask(call);
    if (result == 0)
        result = place_of_name(call, &call->paths[0], &place);
    if (result < 0 || !admit_name(call, &place, op, &result))
        return result;
    autofree char *name = spelling(&place);
    return call_result(mknodat(place.directory, name, caller_mode(call, place.directory, mode), 0));
}

long serve_symlink(struct call *call)
{
    char text[PATH_MAX];
    autoplace struct place place = PLACE_INIT;
    struct file_op op = {.kind = WRITE_SYMLINK, .link_text = text};
    long result = caller_fetch_text(call, call->values[0], text, sizeof text);
    if (result == 0)
        result = text[0] ? place_of_name(call, &call->paths[0], &place) : -ENOENT;
    if (result < 0 || !admit_name(call, &place, op, &result))
        return result;
    autofree char *name = spelling(&place);
    return call_result(symlinkat(text, place.directory, name));
}

/* Undo may have linked the file into its store, in expectation of its going. */
static void note_spared(const struct call *call, const struct place *place)
{
    struct file_place target = place_end(place);
    if (place->mount == MOUNT_TREE && !place_is_dots(place))
        undo_notices_take_back(call->guard->checker, &target);
}

long serve_unlink(struct call *call)
{
    if (call->flags & ~AT_REMOVEDIR)
        return -EINVAL;
    autoplace struct place place = PLACE_INIT;
    struct file_op op = {.kind = WRITE_REMOVE};
    long result = place_of_name(call, &call->paths[0], &place);
    if (result < 0)
        return result;
    autofree char *name = spelling(&place);
    if (admit_name(call, &place, op, &result))
        result = call_result(unlinkat(place.directory, name, call->flags));
    if (result != 0)
        note_spared(call, &place);
    return result;
}

/* Package managers link between their caches and the project, which on the host share a mount.
 * A clone insists that a link is one, and copies by itself if none can be made. */
static bool is_cache_link(const struct call *call, const struct place *from, const struct place *to)
{
    const struct layout *layout = &call->guard->config.policy->layout;
    return S_ISREG(from->status.stx_mode) && from->mount == MOUNT_TREE && !from->nameless &&
           to->mount == MOUNT_TREE && !to->slash && !place_is_dots(to) &&
           !checker_wants_content(to->path) &&
           (layout_keeps(layout, from->path) || layout_keeps(layout, to->path)) &&
           !(strstr(from->path, "/objects/") && caller_is_git(call->thread, TEXTS("clone")));
}

long serve_link(struct call *call)
{
    if (call->flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH))
        return -EINVAL;
    int at_flags = call->flags & AT_EMPTY_PATH;
    if (!(call->flags & AT_SYMLINK_FOLLOW))
        at_flags |= AT_SYMLINK_NOFOLLOW;
    call->exclusive = true; /* so that the interlock holds both ends */
    autoplace struct place from = PLACE_INIT;
    autoplace struct place to = PLACE_INIT;
    long result = place_of_object(call, at_flags, &from);
    if (result == 0)
        result = place_of_name(call, &call->paths[1], &to);
    if (result < 0)
        return result;
    struct file_op op = {.kind = WRITE_LINK, .source = {.directory = -1}};
    if (!from.nameless)
        op.source = place_end(&from);
    struct stat status;
    if (fstat(from.object, &status) < 0)
        return -errno;
    op.existing = &status;
    /* The kernel links no directory and nothing across mounts, so those need no verdict. */
    bool crosses = from.status.stx_mnt_id != to.status.stx_mnt_id;
    if (crosses && is_cache_link(call, &from, &to)) {
        call_unlock(call);
        place_free(&to);
        if ((result = place_of_name(call, &call->paths[1], &to)) < 0)
            return result;
        op = (struct file_op){.kind = WRITE_OPEN, .flags = O_CREAT | O_EXCL};
        if (!admit_name(call, &to, op, &result))
            return result;
        return hard_links_copy(call, from.object, to.directory, to.name, RENAME_NOREPLACE);
    }
    if (crosses && call->guard->config.view)
        return -EXDEV;
    if (!crosses && !S_ISDIR(from.status.stx_mode) && !admit_name(call, &to, op, &result))
        return result;
    autofree char *name = spelling(&to);
    result = call_result(linkat(call->guard->own_fds, place_fd_name(from.object).text, to.directory,
                                name, AT_SYMLINK_FOLLOW));
    if (result == 0 && status.st_nlink <= 1 && !from.lost_name)
        hard_links_note(&call->guard->hard_links, &status);
    return result;
}

static long move(const struct call *call, const struct place *from, const struct place *to)
{
    const struct policy *policy = call->guard->config.policy;
    autofree char *old_name = spelling(from);
    autofree char *new_name = spelling(to);
    unsigned flags = (unsigned)call->flags;
    long result = call_result(renameat2(from->directory, old_name, to->directory, new_name, flags));
    if (result == -EXDEV &&
        (policy_is_on(policy, KEY_STAGE) || policy_is_on(policy, KEY_EPHEMERAL)))
        return call_result(
            stage_move_directory(from->directory, from->name, to->directory, to->name, flags));
    return result;
}

long serve_rename(struct call *call)
{
    /* RENAME_WHITEOUT would leave a device behind. */
    if (call->flags != 0 && call->flags != RENAME_NOREPLACE && call->flags != RENAME_EXCHANGE)
        return -EINVAL;
    call->exclusive = true;
    autoplace struct place from = PLACE_INIT;
    autoplace struct place to = PLACE_INIT;
    long result = place_of_name(call, &call->paths[0], &from);
    if (result == 0)
        result = place_of_name(call, &call->paths[1], &to);
    if (result != 0)
        return result;
    if (from.status.stx_mnt_id != to.status.stx_mnt_id)
        return -EXDEV;
    if (place_is_dots(&from))
        return -EBUSY;
    struct file_op op = {
        .kind = call->flags == RENAME_EXCHANGE ? WRITE_EXCHANGE : WRITE_RENAME,
        .source = place_end(&from),
        .flags = call->flags,
    };
    if (admit_name(call, &to, op, &result))
        result = move(call, &from, &to);
    if (result != 0 || streq(from.path, to.path))
        note_spared(call, &to);
    if (result != -EBUSY || call->flags != 0)
        return result;
    /* A granted file in the workspace's own home is a mount. */
    autofree char *stored = layout_stored_path(&call->guard->config.policy->layout, from.path);
    return stored ? copy_onto_mount(call, &from, &to) : result;
}
