#include "host/git/versions.h"

#include "host/git/merges.h"
#include "host/git/run.h"
#include "host/settings/dirs.h"
#include "host/settings/record.h"
#include "host/settings/workspace.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/policy/protected.h"
#include "lib/policy/verdict.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    MOST_FILE_BYTES = 64 << 20,
    MOST_MERGED_VERSIONS = 40, /* the newest ones */
};

#define NOTE_PREFIX "open."
/* Each change is ":MODE MODE ID ID STATUS", a NUL, its path and a NUL. */
#define RAW_CHANGES "--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff"
#define LOG "log", "--ignore-missing", "--format=", "--root", "-c", RAW_CHANGES

struct removed_file {
    char *path;
    mode_t mode;
    struct buf content;
};

static bool locate(struct git_versions *versions)
{
    const char *workspace = versions->policy->workspace;
    if (versions->state || !workspace)
        return workspace;
    autofree char *dot_git = path_join(workspace, ".git");
    autofree char *git_dir = workspace_git_directory(workspace);
    /* Work trees share their history, and so its record. */
    const char *linked = git_dir ? strstr(git_dir, "/worktrees/") : NULL;
    autofree char *common = linked ? xstrndup(git_dir, (size_t)(linked - git_dir))
                                   : xstrdup(git_dir ? git_dir : dot_git);
    autofree char *id = settings_workspace_id(common);
    autofree char *relative = xasprintf("git-versions/%s", id);
    versions->git_dir = git_dir ? steal(git_dir) : steal(dot_git);
    versions->state = settings_state_path(relative);
    return true;
}

static bool git(const struct git_versions *versions, const char *const *arguments,
                const struct buf *input, struct buf *output)
{
    struct error ignored;
    struct git_call call = {versions->policy, versions->git_dir, versions->policy->workspace,
                            arguments, .input = input};
    return git_run(&call, output, &ignored) == 0;
}

#define GIT(versions, input, output, ...)                                                          \
    git(versions, (const char *const[]){__VA_ARGS__, NULL}, input, output)

static const char *name_of(const struct git_versions *versions, const char *path)
{
    return path_below(path, versions->policy->workspace);
}

/* "ID PATH", or NULL. The caller frees it. */
static char *version_of(const struct git_versions *versions, const char *name,
                        const struct buf *content)
{
    autobuf struct buf id = {0};
    if (!GIT(versions, content, &id, "hash-object", "--no-filters", "--stdin") || id.len == 0)
        return NULL;
    return xasprintf("%.*s %s", (int)id.len - 1, id.data, name);
}

/* An object from each version to whether the work tree held it. */
static json_t *read_record(const struct git_versions *versions)
{
    autofree char *path = path_join(versions->state, "record.v1");
    autobuf struct buf lines = {0};
    json_t *record = json_object();
    (void)read_regular(path, MOST_FILE_BYTES, &lines);
    for (size_t at = 0; at + 1 < lines.len; at += strlen(lines.data + at) + 1)
        (void)json_object_set_new_nocheck(record, lines.data + at + 1,
                                          json_boolean(lines.data[at] == '+'));
    return record;
}

static bool add_to_record(const struct git_versions *versions, bool held, const char *version)
{
    autofree char *path = path_join(versions->state, "record.v1");
    autobuf struct buf line = {0};
    struct error ignored;
    buf_printf(&line, "%c%s%c", held ? '+' : '-', version, '\0');
    return record_append(path, &line, &ignored) == 0;
}

/* Adds each version that the changes lead to, if its mode starts with `mode`. */
static void list_versions(const struct buf *changes, const char *mode, struct strv *found)
{
    for (size_t at = 0; at < changes->len; at += strlen(changes->data + at) + 1) {
        const char *head = changes->data + at + strspn(changes->data + at, "\n");
        autostrv struct strv words = {0};
        strv_split(&words, head, " ");
        if (*head != ':' || words.count < 5)
            continue;
        at += strlen(changes->data + at) + 1;
        const char *id = words.items[words.count - 2];
        if (at < changes->len && id[strspn(id, "0")] &&
            starts_with(words.items[words.count / 2 - 1], mode))
            strv_add_owned(found, xasprintf("%s %s", id, changes->data + at));
    }
}

/* The versions at or beneath `name` in the history of the noted tips, newest first. */
static void list_history(const struct git_versions *versions, const char *name, const char *mode,
                         struct strv *found)
{
    autobuf struct buf changes = {0};
    if (versions->tips.len > 0 && GIT(versions, &versions->tips, &changes, "--literal-pathspecs",
                                      LOG, "--full-history", "--stdin", "--", name))
        list_versions(&changes, mode, found);
}

static bool history_has(const struct git_versions *versions, const char *version)
{
    autostrv struct strv known = {0};
    list_history(versions, strchr(version, ' ') + 1, "", &known);
    return strv_contains(&known, version);
}

static bool is_in_work_tree(const struct git_versions *versions, const char *version)
{
    const char *name = strchr(version, ' ') + 1;
    autofree char *path = path_join(versions->policy->workspace, name);
    autobuf struct buf content = {0};
    autofree char *present = read_real_file(path, MOST_FILE_BYTES, &content)
                                 ? version_of(versions, name, &content)
                                 : NULL;
    return present && streq(present, version);
}

/* Enters what has arrived since the tips. Returns false if the note must stay. */
static bool enter_arrivals(const struct git_versions *versions, const struct buf *tips,
                           struct strv *brought)
{
    autobuf struct buf excluded = {0};
    autobuf struct buf changes = {0};
    autostrv struct strv arrived = {0};
    strv_split(&arrived, buf_text(tips), "\n");
    for_each_string (tip, &arrived)
        buf_printf(&excluded, "^%s\n", *tip);
    strv_free(&arrived);
    if (!GIT(versions, &excluded, &changes, LOG, "--all", "--reflog", "--stdin"))
        return access(versions->git_dir, F_OK) < 0;
    (void)GIT(versions, NULL, &changes, "diff", "--cached", RAW_CHANGES);
    list_versions(&changes, "", &arrived);
    strv_sort_unique(&arrived);
    autojson json_t *record = read_record(versions);
    for_each_string (version, &arrived) {
        const char *name = strchr(*version, ' ') + 1;
        if (!protected_in_project(name) || json_object_get(record, *version) ||
            is_in_work_tree(versions, *version) || history_has(versions, *version))
            continue;
        if (!add_to_record(versions, false, *version))
            return false;
        strv_add_owned(brought, path_join(versions->policy->workspace, name));
    }
    return true;
}

/* Takes the tips of the oldest note that is open, and closes those that killed runs have left. */
static bool take_older_note(struct git_versions *versions)
{
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, versions->state, &names) < 0)
        return false;
    for_each_string (name, &names) {
        autofree char *path = path_join(versions->state, *name);
        autoclose int fd = starts_with(*name, NOTE_PREFIX) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        autostrv struct strv brought = {0};
        buf_truncate(&versions->tips, 0);
        if (fd < 0 || read_all(fd, MOST_FILE_BYTES, &versions->tips) < 0)
            continue;
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 ||
            !enter_arrivals(versions, &versions->tips, &brought))
            return true;
        (void)unlink(path);
    }
    return false;
}

static void read_tips(struct git_versions *versions)
{
    buf_truncate(&versions->tips, 0);
    if (!GIT(versions, NULL, &versions->tips, "rev-list", "--no-walk=unsorted", "--all",
             "--reflog"))
        buf_truncate(&versions->tips, 0);
}

/* The name sorts by age. Where bawn can keep no state, no history counts as the user's. */
static void write_note(struct git_versions *versions)
{
    struct timespec now;
    struct error ignored;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    autofree char *draft = xasprintf("%s/draft.%d", versions->state, (int)getpid());
    if (versions->note)
        close_fd(&versions->note_lock);
    else
        versions->note = xasprintf("%s/" NOTE_PREFIX "%012jd.%09ld", versions->state,
                                   (intmax_t)now.tv_sec, now.tv_nsec);
    bool may = settings_may_keep(versions->state) &&
               make_directories(versions->state, 0700, &ignored) == 0;
    int fd = may ? open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    versions->note_lock = fd;
    if (fd < 0 || flock(fd, LOCK_EX) < 0 ||
        write_all(fd, versions->tips.data, versions->tips.len) < 0 ||
        rename(draft, versions->note) < 0)
        buf_truncate(&versions->tips, 0);
}

/* With no note open, a version in the index is the user's unless it is on record. */
static void adopt_index(const struct git_versions *versions)
{
    autobuf struct buf changes = {0};
    autostrv struct strv added = {0};
    (void)GIT(versions, NULL, &changes, "diff", "--cached", RAW_CHANGES);
    list_versions(&changes, "10", &added);
    autojson json_t *record = added.count > 0 ? read_record(versions) : NULL;
    for_each_string (version, &added) {
        if (protected_in_project(strchr(*version, ' ') + 1) && !json_object_get(record, *version))
            (void)add_to_record(versions, true, *version);
    }
}

void git_versions_begin(struct git_versions *versions)
{
    if (versions->note || !locate(versions))
        return;
    /* Read first: a run that has written by then has left its note before. */
    read_tips(versions);
    autobuf struct buf present = versions->tips;
    versions->tips = (struct buf){0};
    bool is_first = !take_older_note(versions);
    if (is_first) {
        buf_truncate(&versions->tips, 0);
        buf_add_text(&versions->tips, buf_text(&present));
    }
    write_note(versions);
    if (is_first && versions->tips.len > 0)
        adopt_index(versions);
}

static bool is_out_of_reach(const struct policy *policy, const char *url)
{
    const char *path = starts_with(url, "file://") ? url + strlen("file://") : url;
    if (path[0] == '/') {
        autofree char *real = realpath(path, NULL);
        return real && !policy_may_have_written(policy, real) &&
               layout_find(&policy->layout, real)->kind == AREA_HOST;
    }
    const char *start = url_split(url).host;
    struct host host;
    struct error ignored;
    return host_parse(start, strcspn(start, ":/"), &host, &ignored) == 0 &&
           verdict_connect(policy, &host, 0).outcome != OUTCOME_DENY;
}

void git_versions_adopt_clone(struct git_versions *versions)
{
    autobuf struct buf url = {0};
    git_versions_begin(versions);
    if (!versions->note ||
        !GIT(versions, NULL, &url, "config", "-z", "--get-regexp", "^remote\\..*\\.url$") ||
        !strchr(buf_text(&url), '\n') ||
        !is_out_of_reach(versions->policy, strchr(url.data, '\n') + 1))
        return;
    read_tips(versions);
    write_note(versions);
}

bool git_versions_know(struct git_versions *versions, const char *path)
{
    autostrv struct strv known = {0};
    git_versions_begin(versions);
    if (!versions->note || !name_of(versions, path))
        return false;
    list_history(versions, name_of(versions, path), "", &known);
    autojson json_t *record = read_record(versions);
    for_each_string (version, &known) {
        if (protected_in_project(strchr(*version, ' ') + 1) &&
            !json_is_false(json_object_get(record, *version)))
            return true;
    }
    const char *version = NULL;
    json_t *held = NULL;
    json_object_foreach (record, version, held) {
        if (json_is_true(held) && strchr(version, ' ') &&
            path_within(strchr(version, ' ') + 1, name_of(versions, path)))
            return true;
    }
    return false;
}

/* A merge follows a rename, so it may bring a version of an earlier name. */
static void list_earlier_names(const struct git_versions *versions, const char *name,
                               struct strv *known)
{
    autobuf struct buf listed = {0};
    (void)GIT(versions, &versions->tips, &listed, "--literal-pathspecs", "log", "--ignore-missing",
              "--format=", "-z", "--name-only", "--follow", "--stdin", "--", name);
    autostrv struct strv names = {0};
    for (size_t at = 0; at < listed.len; at += strlen(listed.data + at) + 1)
        strv_add(&names, listed.data + at);
    strv_sort_unique(&names);
    for_each_string (earlier, &names) {
        if (!streq(*earlier, name) && protected_in_project(*earlier))
            list_history(versions, *earlier, "10", known);
    }
}

static void drop_brought(const json_t *record, struct strv *known)
{
    for (size_t i = known->count; i-- > 0;) {
        if (json_is_false(json_object_get(record, known->items[i])))
            strv_remove(known, i);
    }
}

static bool is_merge_of_known(const struct git_versions *versions, const char *path,
                              const struct strv *known, const struct buf *content)
{
    struct buf texts[2 * MOST_MERGED_VERSIONS] = {0};
    size_t count = 0;
    for (size_t i = versions->removed_count; i-- > 0 && count < MOST_MERGED_VERSIONS;) {
        const struct removed_file *file = &versions->removed[i];
        if (streq(file->path, path))
            buf_add(&texts[count++], file->content.data, file->content.len);
    }
    for (size_t i = 0; i < known->count && i < MOST_MERGED_VERSIONS; i++) {
        autofree char *id = xstrndup(known->items[i], strcspn(known->items[i], " "));
        count += GIT(versions, NULL, &texts[count], "cat-file", "blob", id);
    }
    bool merged = git_merges_give(versions->policy, versions->git_dir, texts, count, content);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        buf_free(&texts[i]);
    return merged;
}

/* What git stores for a file that it checks out with CRLF. */
static void without_returns(const struct buf *content, struct buf *plain)
{
    for (size_t i = 0; i < content->len; i++) {
        if (content->data[i] != '\r' || content->data[i + 1] != '\n')
            buf_add_char(plain, content->data[i]);
    }
}

bool git_versions_admit(struct git_versions *versions, const char *path, mode_t type,
                        const struct buf *content)
{
    git_versions_begin(versions);
    const char *name = versions->note ? name_of(versions, path) : NULL;
    if (!name || !protected_in_project(name))
        return false;
    autojson json_t *record = read_record(versions);
    autostrv struct strv known = {0};
    list_history(versions, name, S_ISLNK(type) ? "12" : "10", &known);
    drop_brought(record, &known);
    autofree char *version = version_of(versions, name, content);
    if (version && strv_contains(&known, version))
        return true;
    if (!version || S_ISLNK(type))
        return false;
    autobuf struct buf plain = {0};
    without_returns(content, &plain);
    autofree char *stored = plain.len < content->len ? version_of(versions, name, &plain) : NULL;
    if (json_is_true(json_object_get(record, version)) || (stored && strv_contains(&known, stored)))
        return true;
    if (versions->tips.len > 0)
        list_earlier_names(versions, name, &known);
    drop_brought(record, &known);
    bool was_renamed = false;
    for_each_string (other, &known)
        was_renamed |= strncmp(*other, version, strcspn(version, " ") + 1) == 0;
    return (was_renamed || is_merge_of_known(versions, path, &known, content)) &&
           add_to_record(versions, true, version);
}

bool git_versions_stashed(struct git_versions *versions, const char *path,
                          const struct buf *content)
{
    const char *name = versions->note ? name_of(versions, path) : NULL;
    autofree char *entry = name ? xasprintf("refs/stash^3:%s", name) : NULL;
    autobuf struct buf stored = {0};
    return name && !streq(path_name(name), ".bawn.json") &&
           GIT(versions, NULL, &stored, "cat-file", "blob", entry) && stored.len == content->len &&
           memcmp(buf_text(&stored), buf_text(content), stored.len) == 0;
}

static bool is_reverted(const struct git_versions *versions, const char *name,
                        const struct buf *excluded)
{
    autobuf struct buf revert = {0};
    autobuf struct buf parents = {0};
    return GIT(versions, excluded, &revert, "--literal-pathspecs", "log", "--ignore-missing",
               "--format=%H", "--diff-filter=D", "--no-renames", "--grep=^This reverts commit ",
               "HEAD", "--stdin", "--", name) &&
           revert.len > 0 && versions->tips.len > 0 &&
           GIT(versions, &versions->tips, &parents, "--literal-pathspecs", "log",
               "--ignore-missing", "--format=%P", "--diff-filter=A", "--no-renames", "--stdin",
               "--", name) &&
           strspn(buf_text(&parents), "\n") < parents.len;
}

/* Before the first removal, since a branch may be deleted once it is merged. */
static void list_named(struct git_versions *versions)
{
    if (versions->named.len == 0)
        (void)GIT(versions, NULL, &versions->named, "rev-list", "--no-walk=unsorted", "--all");
}

bool git_versions_lack(struct git_versions *versions, const char *path)
{
    git_versions_begin(versions);
    const char *name = versions->note ? name_of(versions, path) : NULL;
    autostrv struct strv tips = {0};
    autostrv struct strv known = {0};
    if (name)
        list_history(versions, name, "", &known);
    if (known.count == 0 || strchr(name, '\n'))
        return false;
    list_named(versions);
    strv_split(&tips, buf_text(&versions->named), "\n");
    autobuf struct buf head = {0};
    autobuf struct buf excluded = {0};
    autobuf struct buf questions = {0};
    autostrv struct strv noted = {0};
    strv_split(&noted, buf_text(&versions->tips), "\n");
    for_each_string (tip, &noted) {
        buf_printf(&excluded, "^%s\n", *tip);
        if (strv_contains(&tips, *tip))
            buf_printf(&questions, "%s:%s\n", *tip, name);
    }
    if (GIT(versions, &excluded, &head, "rev-list", "-1", "--ignore-missing", "HEAD", "--stdin") &&
        head.len == 0)
        buf_printf(&questions, "HEAD:%s\n", name);
    autobuf struct buf answers = {0};
    return (GIT(versions, &questions, &answers, "cat-file", "--batch-check=%(objecttype)") &&
            strstr(buf_text(&answers), " missing\n")) ||
           is_reverted(versions, name, &excluded);
}

void git_versions_remember(struct git_versions *versions, const char *path, mode_t mode,
                           const struct buf *content)
{
    list_named(versions);
    versions->removed =
        array_grow(versions->removed, versions->removed_count, sizeof *versions->removed);
    struct removed_file *file = &versions->removed[versions->removed_count++];
    *file = (struct removed_file){.path = xstrdup(path), .mode = mode};
    buf_add(&file->content, content->data, content->len);
    autofree char *version =
        S_ISREG(mode) ? version_of(versions, name_of(versions, path), content) : NULL;
    autojson json_t *record = read_record(versions);
    if (version && !json_is_true(json_object_get(record, version)))
        (void)add_to_record(versions, true, version);
}

/* A sandbox may have put a link on the way, so none is followed. */
static int open_or_make(const char *directory)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, directory, &how, sizeof how);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    autofree char *above = path_parent(directory);
    autoclose int parent = open_or_make(above);
    if (parent < 0 || mkdirat(parent, path_name(directory), 0777) < 0)
        return -1;
    return openat(parent, path_name(directory), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool put_back(const struct removed_file *file)
{
    autofree char *directory = path_parent(file->path);
    autoclose int parent = open_or_make(directory);
    const char *name = path_name(file->path);
    if (S_ISLNK(file->mode))
        return symlinkat(buf_text(&file->content), parent, name) == 0;
    autoclose int fd =
        openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode & ACCESSPERMS);
    return fd >= 0 && write_all(fd, file->content.data, file->content.len) == 0;
}

bool git_versions_put_back(const struct git_versions *versions, const char *path)
{
    const struct removed_file *last = NULL;
    for (size_t i = versions->removed_count; i-- > 0;) {
        const struct removed_file *file = &versions->removed[i];
        if (!streq(file->path, path))
            continue;
        autofree char *version = version_of(versions, name_of(versions, path), &file->content);
        if (version && !history_has(versions, version))
            return put_back(file);
        last = last ? last : file;
    }
    return last && put_back(last);
}

void git_versions_end(struct git_versions *versions, struct strv *brought, struct strv *restored)
{
    for (size_t i = versions->removed_count; i-- > 0;) {
        struct removed_file *file = &versions->removed[i];
        struct stat status;
        if (restored && lstat(file->path, &status) < 0 &&
            !git_versions_lack(versions, file->path) && put_back(file))
            strv_add(restored, file->path);
        free(file->path);
        buf_free(&file->content);
    }
    if (versions->note) {
        if (enter_arrivals(versions, &versions->tips, brought))
            (void)unlink(versions->note);
        close_fd(&versions->note_lock);
    }
    strv_sort_unique(brought);
    free(versions->removed);
    free(versions->note);
    free(versions->state);
    free(versions->git_dir);
    buf_free(&versions->tips);
    buf_free(&versions->named);
    *versions = (struct git_versions){.policy = versions->policy};
}
