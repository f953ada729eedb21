#include "host/undo/losses.h"

#include "host/git/paths.h"
#include "host/git/run.h"
#include "host/undo/store.h"
#include "lib/base/hash.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/files.h"

#include <fcntl.h>

enum {
    MUCH = 5,
};

void losses_add(struct losses *losses, const char *path, uint64_t content)
{
    if (ends_with(path, "/.git/HEAD") && !losses->repository)
        losses->repository = path_parent(path);
    if (strstr(path, "/.git/"))
        return;
    /* Each file is equally likely to be in the sample. */
    size_t at = losses->count++;
    if (at >= LOSS_SAMPLE)
        at = (hash_bytes(HASH_START, &content, sizeof content) >> 16) % losses->count;
    if (at >= LOSS_SAMPLE)
        return;
    free(losses->sample[at].path);
    losses->sample[at].path = xstrdup(path);
    losses->sample[at].content = content;
}

/* Adds a line for each file of the sample, which ends in "missing" if git lacks its content. */
static void ask_git(const struct losses *losses, size_t count, const struct git_tree *tree,
                    int store, struct strv *lines)
{
    autobuf struct buf names = {0};
    autobuf struct buf ids = {0};
    autobuf struct buf answers = {0};
    autofree char *directory = descriptor_path(store);
    struct error err;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        struct content_name name = content_name(losses->sample[i].content);
        bool is_file =
            fstatat(store, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode);
        buf_printf(&names, is_file ? "%s/%s\n" : "/dev/null\n", directory, name.text);
    }
    struct git_call call = {tree->policy, tree->git_dir, .input = &names};
    call.arguments = TEXTS("hash-object", "--no-filters", "--stdin-paths");
    if (git_run(&call, &ids, &err) != 0)
        return;
    call.input = &ids;
    call.arguments = TEXTS("cat-file", "--batch-check");
    if (git_run(&call, &answers, &err) == 0)
        strv_split(lines, buf_text(&answers), "\n");
}

/* A build replaces ignored files all the time, but leaves their directory. */
static size_t count_lost(const struct losses *losses, size_t count, const struct policy *policy,
                         int store)
{
    const char *workspace = policy_place(policy);
    autofree char *git_dir = path_join(workspace, ".git");
    const struct git_tree tree = {policy, workspace, git_dir};
    autostrv struct strv lines = {0};
    autostrv struct strv names = {0};
    autostrv struct strv ignored = {0};
    if (access(git_dir, F_OK) == 0)
        ask_git(losses, count, &tree, store, &lines);
    size_t lost = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = path_below(losses->sample[i].path, workspace);
        autoclose int holder = open_holder(losses->sample[i].path);
        if (lines.count == count && !ends_with(lines.items[i], " missing"))
            continue;
        lost++;
        if (name && holder >= 0 && lines.count == count)
            strv_add(&names, name);
    }
    (void)!git_paths_ignored(&tree, &names, &ignored, &(struct error){0});
    return lost - ignored.count;
}

void losses_tell(const struct losses *losses, const struct policy *policy, int store,
                 struct buf *summary)
{
    size_t sampled = losses->count < LOSS_SAMPLE ? losses->count : LOSS_SAMPLE;
    autofree char *head = losses->repository ? path_join(losses->repository, "HEAD") : NULL;
    autofree char *what = NULL;
    if (head && access(head, F_OK) < 0) {
        what = xasprintf("removed the repository %s", losses->repository);
    } else if (sampled >= MUCH) {
        size_t lost = count_lost(losses, sampled, policy, store) * losses->count / sampled;
        if (lost >= MUCH)
            what = xasprintf("removed or overwrote %s%zu files that git cannot bring back",
                             sampled < losses->count && lost < losses->count ? "about " : "", lost);
    }
    if (!what)
        return;
    autofree char *line = xasprintf("the command %s; to take that back: bawn undo", what);
    text_add_notice(summary, line);
}

void losses_free(struct losses *losses)
{
    for (size_t i = 0; i < LOSS_SAMPLE; i++)
        free(losses->sample[i].path);
    free(losses->repository);
}
