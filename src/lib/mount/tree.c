#include "lib/mount/tree.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int tree_open(const char *path)
{
    return open_without_links(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
}

static int add_flags(int tree, uint64_t flags)
{
    struct mount_attr change = {.attr_set = flags};
    return (int)syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
                        sizeof change);
}

static int make_writable(int tree, unsigned reach)
{
    struct mount_attr change = {.attr_clr = MOUNT_ATTR_RDONLY};
    return (int)syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | reach, &change, sizeof change);
}

int tree_copy(const char *path, uint64_t flags)
{
    autoclose int source = tree_open(path);
    autoclose int tree = source < 0 ? -1 : tree_copy_again(source, false);
    return tree < 0 || (flags && add_flags(tree, flags) < 0) ? -1 : steal_fd(&tree);
}

int tree_copy_writable(const char *path)
{
    autoclose int tree = (int)syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE | O_CLOEXEC);
    return tree < 0 || make_writable(tree, 0) < 0 ? -1 : steal_fd(&tree);
}

/* A mount that the host itself has read-only stays so. */
int tree_copy_again(int source, bool writable)
{
    int tree = (int)syscall(SYS_open_tree, source, "",
                            OPEN_TREE_CLONE | O_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    if (tree >= 0 && writable && make_writable(tree, AT_RECURSIVE) < 0)
        (void)make_writable(tree, 0);
    return tree;
}

int tree_attach_on(int tree, int target)
{
    return (int)syscall(SYS_move_mount, tree, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int tree_attach(int tree, const char *path)
{
    autoclose int target = tree_open(path);
    return target < 0 ? -1 : tree_attach_on(tree, target);
}

int tree_bind(const char *source, const char *path, uint64_t flags)
{
    autoclose int tree = tree_copy(source, flags);
    return tree < 0 ? -1 : tree_attach(tree, path);
}

int tree_restrict(const char *path, uint64_t flags)
{
    autoclose int tree = tree_open(path);
    return tree < 0 ? -1 : add_flags(tree, flags);
}

static int make_parents(int directory, const char *relative)
{
    autofree char *partial = xstrdup(relative);
    for (char *slash = strchr(partial, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdirat(directory, partial, 0755) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    return 0;
}

static int make_name(int directory, const char *relative, bool is_directory, const char *target)
{
    if (target)
        return symlinkat(target, directory, relative);
    return is_directory ? mkdirat(directory, relative, 0755)
                        : mknodat(directory, relative, S_IFREG, 0);
}

int tree_make_place(int directory, const char *relative, bool is_directory, const char *target)
{
    int made = make_name(directory, relative, is_directory, target);
    if (made < 0 && errno == ENOENT && make_parents(directory, relative) == 0)
        made = make_name(directory, relative, is_directory, target);
    return made < 0 && errno != EEXIST ? -1 : 0;
}

int tree_make_point(int directory, const char *relative, bool is_directory)
{
    return tree_make_place(directory, relative, is_directory, NULL);
}
