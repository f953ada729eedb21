#include "host/run/checkouts.h"

#include "host/git/paths.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/files.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/event.h"
#include "lib/protocol/git_question.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

static bool is_empty(const char *workspace)
{
    autofree char *dot_git = path_join(workspace, ".git");
    autostrv struct strv names = {0};
    return access(dot_git, F_OK) < 0 && list_names(AT_FDCWD, workspace, &names) == 0 &&
           names.count == 0;
}

void checkouts_start(struct checkouts *checkouts, const struct policy *policy, bool staged,
                     bool announced)
{
    *checkouts = (struct checkouts){
        {.policy = policy}, policy->workspace && is_empty(policy->workspace), staged};
    if (!announced && !staged && !policy->as_srt)
        git_versions_begin(&checkouts->versions);
}

/* The sandbox can name any path there, and learns only of a .git file that names such an entry. The
 * rest of what that names is out of date if the repository has moved. */
static bool work_tree_is_gone(const char *git_dir)
{
    autofree char *pointer = git_follow_pointer(git_dir, "gitdir");
    autofree char *tree = pointer ? path_parent(pointer) : NULL;
    autofree char *named = tree ? git_follow_pointer(tree, ".git") : NULL;
    return !named || !streq(path_name(named), path_name(git_dir));
}

static bool decide(struct checkouts *checkouts, const struct git_question_head *head,
                   const char *path, const struct buf *content)
{
    struct git_versions *versions = &checkouts->versions;
    switch (head->question) {
    case GIT_ASK_BEGIN:
        if (!checkouts->staged)
            git_versions_begin(versions);
        return true;
    case GIT_ASK_CLONED:
        if (checkouts->began_empty)
            git_versions_adopt_clone(versions);
        checkouts->began_empty &= versions->tips.len == 0;
        return true;
    case GIT_ASK_KNOWN:
        return git_versions_know(versions, path);
    case GIT_ASK_REMOVE:
        if (!git_versions_know(versions, path) && !git_versions_stashed(versions, path, content))
            return false;
        git_versions_remember(versions, path, head->mode, content);
        return true;
    case GIT_ASK_INSTALL:
        if (git_versions_admit(versions, path, head->mode, content))
            return true;
        if (!checkouts->staged)
            (void)git_versions_put_back(versions, path);
        return false;
    case GIT_ASK_TRACKED:
        return git_path_is_tracked(versions->policy, path);
    case GIT_ASK_GONE:
        return work_tree_is_gone(path);
    default:
        return false;
    }
}

void checkouts_answer(struct checkouts *checkouts, const struct msg *msg)
{
    const struct policy *policy = checkouts->versions.policy;
    struct git_question_head head;
    if (msg->fd_count != 1 || msg->body.len <= sizeof head || !policy->workspace || policy->as_srt)
        return;
    memcpy(&head, msg->body.data, sizeof head);
    const char *path = msg->body.data + sizeof head;
    size_t skip = sizeof head + strlen(path) + 1;
    if (skip > msg->body.len ||
        !(path_within(path, policy->workspace) || head.question == GIT_ASK_GONE))
        return;
    const struct buf content = {.data = msg->body.data + skip, .len = msg->body.len - skip};
    int code = decide(checkouts, &head, path, &content) ? 0 : EACCES;
    (void)send(msg->fds[0], &code, sizeof code, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void checkouts_finish(struct checkouts *checkouts, json_t *events)
{
    autostrv struct strv brought = {0};
    autostrv struct strv restored = {0};
    git_versions_end(&checkouts->versions, &brought, checkouts->staged ? NULL : &restored);
    struct verdict reported = {.outcome = OUTCOME_REPORT, .reason = GIT_VERSION_BROUGHT};
    for_each_string (path, &brought)
        (void)json_array_append_new(events, event_verdict("write", *path, &reported));
    struct verdict refused = verdict_deny(
        NULL, "git removed this protected file, and no commit of yours does; it was put back",
        KEY_UNPROTECT);
    for_each_string (path, &restored)
        (void)json_array_append_new(events, event_verdict("write", *path, &refused));
}
