#include "host/report/event_file.h"

#include "lib/base/io.h"
#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

int event_file_descriptor(const char *path)
{
    if (streq(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (streq(path, "/dev/stderr"))
        return STDERR_FILENO;
    uint64_t number = 0;
    bool named = starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/");
    return named && parse_uint(path_name(path), INT_MAX, &number) ? (int)number : -1;
}

static int refuse(const char *path, const char *culprit, const char *fault, struct error *err)
{
    error_set(err, 0, "will not write events to %s: %s %s, which a sandboxed command can arrange",
              path, culprit, fault);
    return fail_with_fix(err, "give --events the real path of an ordinary file");
}

int event_file_open(const struct policy *policy, const char *path, struct error *err)
{
    int own = event_file_descriptor(path);
    /* What bawn opens itself is close-on-exec, and what it inherits is not. */
    if (own >= 0 && fcntl(own, F_GETFD) != 0) {
        error_set(err, 0, "cannot write events to %s: no such descriptor was passed on", path);
        return fail_with_fix(err, "open it for bawn, or give --events the path of a file");
    }
    if (own >= 0) {
        int copy = fcntl(own, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return copy < 0 ? fail_errno(err, "cannot write events to %s", path) : copy;
    }
    autostrv struct strv links = {0};
    links_on_path(path, &links);
    autofree char *parent = path_parent(path);
    autofree char *directory = real_path(parent);
    autofree char *real = path_join(directory, path_name(path));
    for_each_string (link, &links) {
        if (streq(*link, real) || policy_may_have_written(policy, *link))
            return refuse(path, *link, "is a symbolic link", err);
    }
    autoclose int fd = open_without_links(AT_FDCWD, real,
                                          O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(err, "cannot write events to %s", path);
    if (policy_may_have_written(policy, real) && (!S_ISREG(status.st_mode) || status.st_nlink > 1))
        return refuse(path, "it", "is a hard link or a special file", err);
    return steal_fd(&fd);
}
