#include "lib/agents/agent_directory.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

int agent_directory_open(const json_t *agent)
{
    return open(json_text(agent, "inner"), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Opens the directory that holds `name`. */
static int open_holder(int root, const char *name, bool making)
{
    autostrv struct strv parts = {0};
    strv_split(&parts, name, "/");
    int directory = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; directory >= 0 && i + 1 < parts.count; i++) {
        autoclose int parent = directory;
        if (making)
            (void)mkdirat(parent, parts.items[i], 0700);
        directory = openat(parent, parts.items[i], O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return directory;
}

int agent_open(int root, const char *name, int flags)
{
    autoclose int holder = open_holder(root, name, flags & O_CREAT);
    if (holder < 0)
        return -1;
    autoclose int fd =
        openat(holder, path_name(name), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EINVAL;
    return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ? steal_fd(&fd) : -1;
}

bool agent_read_file(int root, const char *name, size_t limit, struct buf *out)
{
    autoclose int fd = agent_open(root, name, O_RDONLY);
    return fd >= 0 && read_all(fd, limit, out) == 0;
}

char *agent_read_link(int root, const char *name)
{
    char target[PATH_MAX];
    autoclose int holder = open_holder(root, name, false);
    ssize_t len = holder < 0 ? -1 : readlinkat(holder, path_name(name), target, sizeof target);
    return len > 0 ? xstrndup(target, (size_t)len) : NULL;
}

static char *new_draft(int root)
{
    char *draft = xasprintf(".draft-%d", (int)getpid());
    (void)unlinkat(root, draft, 0);
    return draft;
}

/* Moves the draft to `name` if it was `made`, and otherwise removes it. */
static bool install(int root, const char *draft, bool made, const char *name)
{
    autoclose int holder = made ? open_holder(root, name, true) : -1;
    if (holder >= 0 && renameat(root, draft, holder, path_name(name)) == 0)
        return true;
    int cause = errno;
    (void)unlinkat(root, draft, 0);
    errno = cause;
    return false;
}

bool agent_put_file(int root, const char *name, const struct buf *content)
{
    autofree char *draft = new_draft(root);
    autoclose int fd = openat(root, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return install(root, draft, fd >= 0 && write_all(fd, buf_text(content), content->len) == 0,
                   name);
}

bool agent_put_link(int root, const char *name, const char *target)
{
    autofree char *present = agent_read_link(root, name);
    if (present && streq(present, target))
        return true;
    autofree char *draft = new_draft(root);
    return install(root, draft, symlinkat(target, root, draft) == 0, name);
}

void agent_remove(int root, const char *name)
{
    autoclose int holder = open_holder(root, name, false);
    (void)(holder >= 0 && remove_tree(holder, path_name(name)) < 0);
}
