/* The notes that tell the user's history from what a sandbox added. */
#include "host/git/history.h"
#include "host/settings/dirs.h"
#include "host/settings/workspace.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/policy/protected.h"
#include "lib/policy/verdict.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>

#define NOTE_PREFIX "open."

static bool locate(struct git_versions *versions)
{
    const char *workspace = versions->policy->workspace;
    if (versions->state || !workspace)
        return workspace;
    versions->git_dir = workspace_git_directory(workspace);
    /* Work trees share their history, and so its record. A linked one has COMMON/worktrees/NAME. */
    autofree char *above = path_parent(versions->git_dir);
    bool is_linked = ends_with(above, "/worktrees") && !ends_with(versions->git_dir, "/.git");
    autofree char *common = is_linked ? path_parent(above) : xstrdup(versions->git_dir);
    autofree char *id = settings_workspace_id(common);
    autofree char *relative = xasprintf("git-versions/%s", id);
    versions->state = settings_state_path(relative);
    return true;
}

static bool is_in_work_tree(const struct git_versions *versions, const char *version)
{
    const char *name = strchr(version, ' ') + 1;
    autofree char *path = path_join(versions->policy->workspace, name);
    autobuf struct buf content = {0};
    autofree char *present = read_real_file(path, MOST_FILE_BYTES, &content)
                                 ? history_version(versions, name, &content)
                                 : NULL;
    return present && streq(present, version);
}

/* Enters what has arrived since the tips. Returns false if the note must stay. */
static bool enter_arrivals(const struct git_versions *versions, struct strv *brought)
{
    autobuf struct buf excluded = {0};
    autobuf struct buf changes = {0};
    autostrv struct strv arrived = {0};
    history_exclude(versions, &excluded);
    if (!GIT(versions, &excluded, &changes, LOG, "--all", "--reflog", "--stdin"))
        return access(versions->git_dir, F_OK) < 0;
    (void)GIT(versions, NULL, &changes, "diff", "--cached", RAW_CHANGES);
    history_parse(&changes, "", &arrived);
    strv_sort_unique(&arrived);
    autojson json_t *record = history_read_record(versions);
    for_each_string (version, &arrived) {
        const char *name = strchr(*version, ' ') + 1;
        if (!protected_in_project(name) || json_object_get(record, *version) ||
            is_in_work_tree(versions, *version) || history_has(versions, *version))
            continue;
        if (!history_record(versions, false, *version))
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
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 || !enter_arrivals(versions, &brought))
            return true;
        (void)unlink(path);
    }
    return false;
}

static void read_tips(const struct git_versions *versions, struct buf *tips)
{
    buf_truncate(tips, 0);
    if (!GIT(versions, NULL, tips, "rev-list", "--no-walk=unsorted", "--all", "--reflog"))
        buf_truncate(tips, 0);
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
    history_parse(&changes, "10", &added);
    autojson json_t *record = added.count > 0 ? history_read_record(versions) : NULL;
    for_each_string (version, &added) {
        if (protected_in_project(strchr(*version, ' ') + 1) && !json_object_get(record, *version))
            (void)history_record(versions, true, *version);
    }
}

void git_versions_begin(struct git_versions *versions)
{
    if (versions->note || !locate(versions))
        return;
    /* Read first: a run that has written by then has left its note before. */
    autobuf struct buf present = {0};
    read_tips(versions, &present);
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
    read_tips(versions, &versions->tips);
    write_note(versions);
}

void git_versions_end(struct git_versions *versions, struct strv *brought, struct strv *restored)
{
    removed_end(versions, restored);
    if (versions->note) {
        if (enter_arrivals(versions, brought))
            (void)unlink(versions->note);
        close_fd(&versions->note_lock);
    }
    strv_sort_unique(brought);
    free(versions->note);
    free(versions->state);
    free(versions->git_dir);
    buf_free(&versions->tips);
    buf_free(&versions->named);
    *versions = (struct git_versions){.policy = versions->policy};
}
