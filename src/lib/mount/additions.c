#include "lib/mount/additions.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/mount/tree.h"

#include <fcntl.h>

/* The command may write in some of the directories on the way, so no link is followed. */
static int make_place(const char *path, bool is_directory, const char *link_text)
{
    autoclose int present = tree_open(path);
    if (present >= 0 || errno != ENOENT)
        return present < 0 ? -1 : 0;
    autofree char *parent = path_parent(path);
    autoclose int above = make_place(parent, true, NULL) < 0 ? -1 : tree_open(parent);
    autoclose int inside = above < 0 ? -1 : tree_copy_again(above, true);
    return inside < 0 ? -1 : tree_make_place(inside, path_name(path), is_directory, link_text);
}

static int take_step(const struct step *step, int host)
{
    if (step->kind == STEP_LINK)
        return make_place(step->path, false, step->source);
    autoclose int source =
        open_without_links(host, (step->source ? step->source : step->path) + 1, O_PATH, 0);
    autoclose int tree = source < 0 ? -1 : tree_copy_again(source, step->kind == STEP_WRITABLE);
    if (tree < 0 || make_place(step->path, step->is_directory, NULL) < 0)
        return -1;
    return tree_attach(tree, step->path);
}

int additions_mount(const struct plan *plan, int host, struct covers *covers)
{
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->kind == STEP_UNCOVERED)
            covers_forget(covers, step->path);
        else if (take_step(step, host) < 0)
            return errno;
    }
    for_each_string (path, &plan->absent)
        covers_hide_later(covers, *path);
    return 0;
}
