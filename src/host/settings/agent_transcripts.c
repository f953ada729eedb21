/* Transcripts are files of JSON lines. Those of this workspace are copied in and out. A file of the
 * user's only ever grows. */
#include "host/settings/agent.h"
#include "host/settings/loader.h"
#include "lib/agents/agent_directory.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/file.h>

enum {
    MOST_LEVELS = 4,
    MOST_BYTES = 1 << 30,
    HEAD_BYTES = 8192, /* a transcript names its directory this early */
};

struct sync {
    const struct policy *policy;
    const char *directory_at; /* where a line names the directory that the agent worked in */
    const char *outer;
    int root;
    struct strv *warnings;
};

static bool is_here(const struct sync *sync, const char *directory)
{
    const struct policy *policy = sync->policy;
    autofree char *clean = xstrdup(directory && directory[0] == '/' ? directory : "/");
    path_clean(clean);
    return policy->workspace ? path_within(clean, policy->workspace) : streq(clean, policy->start);
}

/* The first line is long, and a user has thousands of transcripts, so only its start is read. */
static bool was_made_here(const struct sync *sync, int fd)
{
    char head[HEAD_BYTES + 1] = "";
    const char *dot = strrchr(sync->directory_at, '.');
    autofree char *key = xasprintf("\"%s\":", dot ? dot + 1 : sync->directory_at);
    const char *found = pread(fd, head, HEAD_BYTES, 0) > 0 ? strstr(head, key) : NULL;
    autojson json_t *value =
        found ? json_loads(found + strlen(key), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL)
              : NULL;
    return json_is_string(value) && is_here(sync, json_string_value(value));
}

/* Otherwise a sandbox could write what the agent resumes in another project. */
static bool lines_stay_here(const struct sync *sync, const struct buf *text, size_t from)
{
    for (size_t len = 0; from < text->len; from += len + 1) {
        const char *start = text->data + from;
        len = (size_t)((const char *)memchr(start, '\n', text->len - from) - start);
        autojson json_t *line =
            json_loadb(start, len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
        const char *directory = json_string_value(json_at(line, sync->directory_at));
        if (!line || ((directory || from == 0) && !is_here(sync, directory)))
            return false;
    }
    return true;
}

static off_t size_of(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? status.st_size : 0;
}

/* A line that is still being written waits for the next time. */
static bool read_lines(int fd, struct buf *text)
{
    if (read_all(fd, MOST_BYTES, text) < 0)
        return false;
    const char *last = memrchr(buf_text(text), '\n', text->len);
    buf_truncate(text, last ? (size_t)(last - text->data) + 1 : 0);
    return true;
}

/* Appends what `to` lacks. Returns NULL, or why not. `check` is set on the way out. */
static const char *extend(int from, const struct buf *text, int to, const struct sync *check)
{
    autobuf struct buf present = {0};
    struct stat status;
    if (to < 0 || flock(to, LOCK_EX | LOCK_NB) < 0 || read_all(to, MOST_BYTES, &present) < 0 ||
        fstat(from, &status) < 0)
        return strerror(errno);
    if (present.len > text->len || memcmp(buf_text(&present), buf_text(text), present.len) != 0)
        return "it was changed both inside and outside";
    if (check && !lines_stay_here(check, text, present.len))
        return "it is damaged, or names a directory outside the workspace";
    if (write_all(to, buf_text(text) + present.len, text->len - present.len) < 0)
        return strerror(errno);
    (void)futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
    return NULL;
}

static const char *copy_in(const struct sync *sync, const char *name, int outer)
{
    autobuf struct buf text = {0};
    if (!read_lines(outer, &text))
        return strerror(errno);
    autoclose int inner = agent_open(sync->root, name, O_RDWR | O_APPEND | O_CREAT);
    return extend(outer, &text, inner, NULL);
}

static const char *copy_out(const struct sync *sync, const char *path, int inner, bool is_new)
{
    autobuf struct buf text = {0};
    autofree char *directory = path_parent(path);
    struct error err;
    if (!read_lines(inner, &text))
        return strerror(errno);
    if (is_new && (text.len == 0 || !lines_stay_here(sync, &text, 0)))
        return "it is damaged, or names a directory outside the workspace";
    if (make_directories(directory, 0700, &err) < 0)
        return strerror(err.code);
    autoclose int outer = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    return extend(inner, &text, outer, is_new ? NULL : sync);
}

static char *describe_sizes(const struct sync *sync, const char *name, const char *path)
{
    autoclose int inner = agent_open(sync->root, name, O_RDONLY);
    struct stat outer = {0};
    (void)stat(path, &outer);
    return xasprintf("%jd %jd", (intmax_t)size_of(inner), (intmax_t)outer.st_size);
}

/* A record of both sizes tells a file that one side removed from one that the other made. */
static void sync_file(const struct sync *sync, const char *name)
{
    autofree char *path = path_join(sync->outer, name);
    autoclose int outer = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (outer >= 0 && !was_made_here(sync, outer))
        return;
    autoclose int inner = agent_open(sync->root, name, O_RDONLY);
    autofree char *record = xasprintf(AGENT_RECORDS "%s", name);
    autofree char *before = agent_read_link(sync->root, record);
    autofree char *now = describe_sizes(sync, name, path);
    autofree char *as_inner = xasprintf("%1$jd %1$jd", (intmax_t)size_of(inner));
    autofree char *as_outer = xasprintf("%1$jd %1$jd", (intmax_t)size_of(outer));
    if (before && (streq(before, now) || (inner < 0 && streq(before, as_outer))))
        return;
    if (before && outer < 0 && streq(before, as_inner)) {
        agent_remove(sync->root, name);
        agent_remove(sync->root, record);
        return;
    }
    const char *fault = size_of(outer) > size_of(inner)   ? copy_in(sync, name, outer)
                        : size_of(inner) > size_of(outer) ? copy_out(sync, path, inner, outer < 0)
                                                          : NULL;
    if (fault)
        add_note(sync->warnings, "the transcript %s is not passed on: %s", name, fault);
    autofree char *after = describe_sizes(sync, name, path);
    (void)!agent_put_link(sync->root, record, after);
}

static void list_files(int root, const char *name, unsigned levels, struct strv *found)
{
    autoclose int directory = agent_open(root, name, O_RDONLY | O_DIRECTORY);
    autostrv struct strv names = {0};
    if (directory < 0 || list_names(directory, ".", &names) < 0)
        return;
    for_each_string (child, &names) {
        autofree char *beneath = xasprintf("%s/%s", name, *child);
        if (ends_with(*child, ".jsonl"))
            strv_add_owned(found, steal(beneath));
        else if (levels > 1)
            list_files(root, beneath, levels - 1, found);
    }
}

void agent_transcripts_sync(const struct policy *policy, const json_t *agent, int root,
                            struct strv *warnings)
{
    const json_t *how = json_object_get(agent, "transcripts");
    if (!how)
        return;
    const struct sync sync = {policy, json_text(how, "directoryAt"), json_text(agent, "outer"),
                              root, warnings};
    const char *name = json_text(how, "name");
    autofree char *path = path_join(sync.outer, name);
    autofree char *real = real_path(path);
    if (!agent_may_read(policy, real) || policy_covers(policy, KEY_DENY_WRITE, real))
        return;
    autostrv struct strv theirs = {0};
    autostrv struct strv names = {0};
    autoclose int outer = open(real, O_PATH | O_DIRECTORY | O_CLOEXEC);
    list_files(outer, ".", MOST_LEVELS, &theirs);
    for_each_string (file, &theirs)
        strv_printf(&names, "%s%s", name, *file + strlen("."));
    list_files(root, name, MOST_LEVELS, &names);
    strv_sort_unique(&names);
    for_each_string (file, &names)
        sync_file(&sync, *file);
}
