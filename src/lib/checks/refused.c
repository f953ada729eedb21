#include "lib/checks/refused.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/protocol/event.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>

enum {
    MOST_KEPT = 100, /* for one name */
    MOST_DESCRIPTORS = 256,
};

/* Among hooks, only a sample is an ordinary file. */
static char *kept_path(const char *path, int number)
{
    autofree char *parent = path_parent(path);
    const char *suffix = strcasecmp(path_name(parent), "hooks") == 0 ? ".sample" : "";
    return number == 1 ? xasprintf("%s.refused%s", path, suffix)
                       : xasprintf("%s.refused-%d%s", path, number, suffix);
}

static bool copy_whole(int from, int to)
{
    off_t offset = 0;
    ssize_t sent = 1;
    while (sent > 0)
        sent = sendfile(to, from, &offset, INT_MAX);
    return sent == 0;
}

/* Returns the path of the copy, or NULL. */
static char *save_beside(struct checker *checker, const struct file_place *target, int content)
{
    struct stat status;
    if (fstat(content, &status) < 0 || status.st_size == 0)
        return NULL;
    for (int number = 1; number <= MOST_KEPT; number++) {
        autofree char *path = kept_path(target->path, number);
        struct file_op op = {.kind = WRITE_OPEN, .target = {target->directory, path}};
        autoop_verdict struct op_verdict op_verdict = {0};
        rule_on(checker, &op, &op_verdict);
        if (op_verdict.worst.verdict.outcome != OUTCOME_ALLOW)
            return NULL;
        autoclose int fd = openat(end_directory(&op.target), end_name(&op.target),
                                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd >= 0 || errno != EEXIST)
            return fd >= 0 && copy_whole(content, fd) ? steal(path) : NULL;
    }
    return NULL;
}

void refused_keep(struct checker *checker, const struct file_op *op, struct op_verdict *op_verdict,
                  int content)
{
    const char *cause = op_verdict ? op_verdict->worst.verdict.reason : strerror(errno);
    autofree char *kept = save_beside(checker, &op->target, content);
    autofree char *reason =
        kept ? xasprintf("%s; the content is kept beside it as %s", cause, path_name(kept))
             : xstrdup(cause);
    if (!op_verdict) {
        event_send(checker->events, event_failure("write", op->target.path, reason));
        return;
    }
    op_verdict->worst.verdict.reason = reason;
    record_op_verdict(checker, op, op_verdict);
    op_verdict->worst.verdict.reason = cause;
}

static bool only_copies(pid_t caller)
{
    autobuf struct buf name = {0};
    read_process_file(caller, "comm", &name);
    return streq(buf_text(&name), "cp\n") || streq(buf_text(&name), "mv\n");
}

/* Whether a descriptor of the caller's is open for reading alone, and still at its start. */
static bool is_unread(pid_t caller, const char *number)
{
    autofree char *part = xasprintf("fdinfo/%s", number);
    autobuf struct buf info = {0};
    read_process_file(caller, part, &info);
    static const char head[] = "pos:\t0\nflags:\t";
    return starts_with(buf_text(&info), head) &&
           !(strtol(info.data + strlen(head), NULL, 8) & (O_ACCMODE | O_PATH));
}

/* A program that copies a file opens the source just before the target. Returns a descriptor for
 * the caller's last unread file that has the target's name, or any name if it only copies. */
static int open_source(const struct file_op *op)
{
    autofree char *path = xasprintf("/proc/%d/fd", (int)op->caller);
    DIR *listing = opendir(path);
    if (!listing)
        return -1;
    bool any_name = only_copies(op->caller);
    autoclose int found = -1;
    const struct dirent *entry = NULL;
    for (int seen = 0; seen < MOST_DESCRIPTORS && (entry = readdir(listing)); seen++) {
        uint64_t number = 0;
        if (!parse_uint(entry->d_name, INT_MAX, &number) || number <= STDERR_FILENO)
            continue;
        autoclose int fd = openat(dirfd(listing), entry->d_name, O_PATH | O_CLOEXEC);
        autofree char *name = fd < 0 ? NULL : descriptor_path(fd);
        struct stat status;
        if (name && (any_name || streq(path_name(name), path_name(op->target.path))) &&
            fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
            is_unread(op->caller, entry->d_name)) {
            close_fd(&found);
            found = steal_fd(&fd);
        }
    }
    (void)closedir(listing);
    return found < 0 ? -1 : open(fd_path(found).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

bool refused_ahead(struct checker *checker, const struct file_op *op)
{
    autoclose int source = open_source(op);
    autofree char *path = source < 0 ? NULL : descriptor_path(source);
    /* What the guard would read in /proc is not what the caller would. */
    if (!path || path_within(path, "/proc"))
        return false;
    autobuf struct buf content = {0};
    struct file_op trial = *op;
    if (read_all(source, MOST_CONTENT_BYTES, &content) == 0)
        trial.content = &content;
    autoop_verdict struct op_verdict op_verdict = {0};
    rule_on(checker, &trial, &op_verdict);
    if (verdict_allows(&op_verdict.worst.verdict))
        return false;
    /* The source stays where it is, but a private directory ends with the run. */
    if (reach_is_private(&checker->reach, path))
        refused_keep(checker, op, &op_verdict, source);
    else
        record_op_verdict(checker, op, &op_verdict);
    return true;
}
