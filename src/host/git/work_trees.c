#include "host/git/work_trees.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/files.h"

char *git_work_tree_pointer(const char *git_dir)
{
    autofree char *pointer = git_follow_pointer(git_dir, "gitdir");
    autofree char *tree = pointer && ends_with(pointer, "/.git") ? path_parent(pointer) : NULL;
    autofree char *back = tree ? git_follow_pointer(tree, ".git") : NULL;
    return back && streq(back, git_dir) ? steal(pointer) : NULL;
}

void git_list_work_trees(const char *common, struct strv *pointers)
{
    autofree char *list = path_join(common, "worktrees");
    for_each_entry (entry, listing, list) {
        autofree char *git_dir = path_join(list, entry->d_name);
        char *pointer = git_work_tree_pointer(git_dir);
        if (pointer)
            strv_add_owned(pointers, pointer);
    }
}
