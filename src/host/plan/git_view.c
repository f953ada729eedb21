#include "host/plan/git_view.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/files.h"
#include "lib/git/work_tree.h"
#include "lib/policy/glob.h"
#include "lib/policy/verdict.h"

enum {
    MOST_EXAMINED = 64,
};

/* NULL unless the step hides something beneath the workspace. */
static const char *hidden_name(const struct policy *policy, const struct step *step)
{
    const char *name = policy->workspace && step->kind == STEP_HIDDEN
                           ? path_below(step->path, policy->workspace)
                           : NULL;
    return name && *name ? name : NULL;
}

void git_view_close_tracked(const struct policy *policy, struct plan *plan)
{
    autoworktree struct work_tree tree = {.root = policy->workspace};
    size_t examined = 0;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->is_directory && hidden_name(policy, step))
            step->closed = ++examined > MOST_EXAMINED || work_tree_tracks(&tree, step->path);
    }
}

void git_view_exclude_hidden(const struct policy *policy, struct plan *plan)
{
    autoworktree struct work_tree tree = {.root = policy->workspace};
    autobuf struct buf lines = {0};
    size_t examined = 0;
    bool needed = false;
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const char *name = step->is_directory ? NULL : hidden_name(policy, step);
        if (!name || strpbrk(name, "\r\n"))
            continue;
        needed = needed || ++examined > MOST_EXAMINED || !work_tree_ignores(&tree, step->path);
        buf_add_char(&lines, '/');
        glob_quote(&lines, name);
        buf_add_char(&lines, '\n');
    }
    autofree char *file = needed ? work_tree_exclude_file(&tree) : NULL;
    autofree char *real = file ? real_path(file) : NULL;
    autobuf struct buf content = {0};
    /* An earlier command could have made it a link to any file. */
    if (!file || !streq(real, file) || verdict_read(policy, file).outcome == OUTCOME_DENY ||
        !read_regular(file, GIT_TEXT_MOST_BYTES, &content))
        return;
    buf_printf(&content, "\n# Hidden in this sandbox:\n%s", lines.data);
    strv_add(&plan->files, file);
    strv_add(&plan->files, content.data);
}
