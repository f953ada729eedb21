#include "tools/export/files.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DIRECTORY_MODE = 0777,
};

/* One file on its way. */
struct slot {
    char *path;
    int parent;
    char *draft; /* its name in `parent`, while it exists there */
};

struct slots {
    struct slot *items;
    size_t count;
};

static void free_slots(struct slots *slots)
{
    for (struct slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        if (slot->draft)
            (void)unlinkat(slot->parent, slot->draft, 0);
        free(slot->draft);
        free(slot->path);
        close_fd(&slot->parent);
    }
    free(slots->items);
}

static int refuse_directory(int parent, const char *name, const char *path, struct error *err)
{
    int code = errno;
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISLNK(status.st_mode)) {
        errno = code;
        return fail_errno(err, "cannot use the directory %s", path);
    }
    error_set(err, 0, "%s is a symbolic link", path);
    return fail_with_fix(err, "remove it, or name the real directory with --output");
}

/* Opens the directory that holds `path`, making what is missing. */
static int open_parent(const char *path, const char *top, const char *workspace, struct error *err)
{
    autoclose int parent = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (const char *at = path + 1, *end; (end = strchr(at, '/')); at = end + 1) {
        autofree char *name = xstrndup(at, (size_t)(end - at));
        autofree char *here = xstrndup(path, (size_t)(end - path));
        bool strict = path_within(here, top) || (workspace && path_within(here, workspace));
        int flags = O_PATH | O_DIRECTORY | O_CLOEXEC | (strict ? O_NOFOLLOW : 0);
        int next = openat(parent, name, flags);
        if (next < 0 && errno == ENOENT && mkdirat(parent, name, DIRECTORY_MODE) == 0)
            next = openat(parent, name, flags);
        if (next < 0)
            return refuse_directory(parent, name, here, err);
        close_fd(&parent);
        parent = next;
    }
    return steal_fd(&parent);
}

static int check_vacant(const struct slot *slot, bool force, struct error *err)
{
    struct stat status;
    if (fstatat(slot->parent, path_name(slot->path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot write %s", slot->path);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return fail(err, "%s exists and is not a file, so nothing was written", slot->path);
    if (force)
        return 0;
    error_set(err, 0, "%s exists, so nothing was written", slot->path);
    return fail_with_fix(err, "add --force to replace it, or write elsewhere with --output DIR");
}

static int write_draft(struct slot *slot, const struct export_file *file, struct error *err)
{
    autofree char *draft = xasprintf(".%s.%jd", path_name(slot->path), (intmax_t)getpid());
    autoclose int fd =
        openat(slot->parent, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode);
    if (fd >= 0)
        slot->draft = steal(draft);
    if (fd < 0 || write_all(fd, buf_text(&file->content), file->content.len) < 0 || fsync(fd) < 0)
        return fail_errno(err, "cannot write %s", slot->path);
    return 0;
}

static int install(struct slot *slot, bool force, struct error *err)
{
    const char *name = path_name(slot->path);
    int moved =
        renameat2(slot->parent, slot->draft, slot->parent, name, force ? 0 : RENAME_NOREPLACE);
    if (moved == 0)
        free(steal(slot->draft));
    /* NFS and some shared folders lack the flag. A link refuses to replace, too. */
    else if (errno != EINVAL || linkat(slot->parent, slot->draft, slot->parent, name, 0) < 0)
        return fail_errno(err, "cannot write %s", slot->path);
    return 0;
}

int export_write(const struct export_result *result, const char *directory, const char *workspace,
                 bool force, struct error *err)
{
    __attribute__((cleanup(free_slots))) struct slots slots = {
        .items = xcalloc(result->file_count + 1, sizeof(struct slot))};
    for (size_t i = 0; i < result->file_count; i++) {
        struct slot *slot = &slots.items[slots.count++];
        slot->path = path_join(directory, result->files[i].name);
        path_clean(slot->path);
        slot->parent = open_parent(slot->path, directory, workspace, err);
        if (slot->parent < 0 || check_vacant(slot, force, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < slots.count; i++) {
        if (write_draft(&slots.items[i], &result->files[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < slots.count; i++) {
        if (install(&slots.items[i], force, err) < 0)
            return -1;
    }
    return 0;
}
