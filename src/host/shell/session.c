#include "host/shell/session.h"

#include "host/settings/dirs.h"
#include "lib/base/digest.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>

enum {
    MOST_PROC_BYTES = 4096,
    START_TIME_AFTER_NAME = 19, /* fields of /proc/PID/stat */
    FORGOTTEN_AFTER_S = 30 * 24 * 60 * 60,
};

static bool read_proc(pid_t pid, const char *name, struct buf *text)
{
    autofree char *path = xasprintf("/proc/%d/%s", (int)pid, name);
    struct error ignored;
    return read_file(AT_FDCWD, path, MOST_PROC_BYTES, text, &ignored) == 0;
}

/* Commands and hooks are told the process; MCP servers are only its children. 0 if unknown. */
static pid_t find_claude(void)
{
    autobuf struct buf name = {0};
    if (read_proc(getppid(), "comm", &name) && starts_with(buf_text(&name), "claude"))
        return getppid();
    const char *text = getenv("CLAUDE_PID");
    uint64_t pid = 0;
    return text && parse_uint(text, INT_MAX, &pid) ? (pid_t)pid : 0;
}

/* With its start time, since process ids are used again. */
static char *identify(pid_t pid)
{
    autobuf struct buf text = {0};
    autostrv struct strv fields = {0};
    const char *name_end = read_proc(pid, "stat", &text) ? strrchr(buf_text(&text), ')') : NULL;
    strv_split(&fields, name_end ? name_end + 1 : "", " ");
    return xasprintf("%d %s", (int)pid,
                     fields.count > START_TIME_AFTER_NAME ? fields.items[START_TIME_AFTER_NAME]
                                                          : "");
}

static char *name_for(const char *text)
{
    char hex[DIGEST_HEX_SIZE];
    digest_hex(text, strlen(text), hex);
    return xasprintf("claude-%.24s", hex);
}

static char *read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t len = readlink(path, target, sizeof target);
    return len > 0 ? xstrndup(target, (size_t)len) : NULL;
}

static void forget_old(const char *directory)
{
    for_each_entry (entry, stream, directory) {
        struct stat status;
        if (fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISLNK(status.st_mode) && status.st_mtime < time(NULL) - FORGOTTEN_AFTER_S)
            (void)unlinkat(dirfd(stream), entry->d_name, 0);
    }
}

/* The first directory that was pinned for `owner`. The record is a link in bawn's state, which no
 * sandbox can write, so it outlasts a sandbox that ended idle. */
static char *pin(const char *owner, const char *first, struct error *err)
{
    autofree char *directory = settings_state_path("shells");
    autofree char *name = name_for(owner);
    autofree char *record = path_join(directory, name);
    if (utimensat(AT_FDCWD, record, NULL, AT_SYMLINK_NOFOLLOW) < 0) {
        forget_old(directory);
        if (make_directories(directory, 0700, err) < 0 ||
            (symlink(first, record) < 0 && errno != EEXIST)) {
            error_set(err, errno, "cannot record the project's directory in %s", directory);
            error_set_fix(err, "make that writable, or set CLAUDE_PROJECT_DIR");
            return NULL;
        }
    }
    char *pinned = read_link(record);
    if (!pinned)
        error_set(err, errno, "cannot read %s", record);
    return pinned;
}

static char *find_project(pid_t claude, const char *owner, struct error *err)
{
    const char *given = getenv("CLAUDE_PROJECT_DIR");
    if (given && given[0] == '/') {
        char *project = xstrdup(given);
        struct error ignored;
        path_clean(project);
        free(pin(owner, project, &ignored));
        return project;
    }
    autofree char *link = xasprintf("/proc/%d/cwd", (int)claude);
    autofree char *first = read_link(link);
    if (!first)
        first = getcwd(NULL, 0);
    if (first)
        return pin(owner, first, err);
    error_set(err, errno, "cannot find the current directory");
    return NULL;
}

int session_find(struct session *session, struct error *err)
{
    pid_t claude = find_claude();
    const char *id = claude ? NULL : getenv("CLAUDE_CODE_SESSION_ID");
    autofree char *owner = id ? xstrdup(id) : identify(claude ? claude : getppid());
    session->project = find_project(claude, owner, err);
    if (!session->project)
        return -1;
    /* A project below the root of its work tree can be replaced from inside. */
    autofree char *real = real_path(session->project);
    if (!streq(real, session->project)) {
        error_set(err, 0, "the project's directory %s leads through a link to %s", session->project,
                  real);
        return fail_with_fix(err, "if you mean that, start Claude Code there");
    }
    autofree char *key = xasprintf("%s\n%s", claude || id ? owner : "", real);
    session->name = name_for(key);
    return 0;
}

void session_free(struct session *session)
{
    free(session->project);
    free(session->name);
}
