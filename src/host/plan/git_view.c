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

void git_view_plan(const struct policy *policy, struct plan *plan)
{
    autoworktree struct work_tree tree = {.root = policy->workspace};
    autobuf struct buf lines = {0};
    size_t directories = 0;
    size_t files = 0;
    bool needed = false;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        const char *name = policy_below_workspace(policy, step->path);
        if (step->kind != STEP_HIDDEN || !name || !*name)
            continue;
        if (step->is_directory) {
            step->closed = ++directories > MOST_EXAMINED || work_tree_tracks(&tree, step->path);
        } else if (!strpbrk(name, "\r\n")) {
            needed = needed || ++files > MOST_EXAMINED || !work_tree_ignores(&tree, step->path);
            buf_add_char(&lines, '/');
            glob_quote(&lines, name);
            buf_add_char(&lines, '\n');
        }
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
