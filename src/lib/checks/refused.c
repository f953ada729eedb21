/* A draft is judged after its writer has closed it, too late for an error. So a copy is refused
 * ahead, by its source, and content that is refused later is kept under another name. */
#include "lib/base/copy.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/op_check.h"
#include "lib/protocol/event.h"

#include <fcntl.h>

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

/* Returns the path of the copy, or NULL. */
static char *save_beside(struct checker *checker, const struct file_place *target, int content)
{
    struct stat status;
    if (fstat(content, &status) < 0 || status.st_size == 0)
        return NULL;
    for (int number = 1; number <= MOST_KEPT; number++) {
        autofree char *path = kept_path(target->path, number);
        struct file_op op = {.kind = WRITE_OPEN, .target = {target->directory, path}};
        autocheck struct op_check check = op_check_run(checker, &op);
        if (check.worst.verdict.outcome != OUTCOME_ALLOW)
            return NULL;
        autoclose int fd = openat(end_directory(&op.target), end_name(&op.target),
                                  O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd >= 0 || errno != EEXIST)
            return fd >= 0 && lseek(content, 0, SEEK_SET) == 0 && copy_bytes(content, fd) == 0
                       ? steal(path)
                       : NULL;
    }
    return NULL;
}

/* Saves the content, and returns the reason with the copy's name. */
static char *keep(struct checker *checker, const struct file_place *target, int content,
                  const char *reason)
{
    autofree char *kept = save_beside(checker, target, content);
    return kept ? xasprintf("%s; the content is kept beside it as %s", reason, path_name(kept))
                : xstrdup(reason);
}

void refused_keep(const struct op_check *check, int content)
{
    autofree char *reason =
        keep(check->checker, &check->op->target, content, check->worst.verdict.reason);
    struct op_check told = *check;
    told.worst.verdict.reason = reason;
    record_check(&told);
}

void failed_keep(struct checker *checker, const struct file_place *target, int content, int cause)
{
    autofree char *reason = keep(checker, target, content, strerror(cause));
    event_send(checker->events, event_failure("write", target->path, reason));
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
    bool any_name = caller_is_named(op->caller, TEXTS("cp\n", "mv\n"));
    autoclose int found = -1;
    int seen = 0;
    for_each_entry (entry, listing, path) {
        if (++seen > MOST_DESCRIPTORS)
            break;
        if (streq_any(entry->d_name, "0", "1", "2"))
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
    autocheck struct op_check check = op_check_run(checker, &trial);
    if (verdict_allows(&check.worst.verdict))
        return false;
    /* The source stays where it is, but a private directory ends with the run. */
    if (reach_is_private(&checker->reach, path))
        refused_keep(&check, source);
    else
        record_check(&check);
    return true;
}
