#include "lib/git/work_tree.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/git/files.h"
#include "lib/git/index.h"
#include "lib/policy/glob.h"

static const char *git_dir_of(struct work_tree *tree)
{
    if (!tree->git_dir) {
        autofree char *dot_git = path_join(tree->root, ".git");
        tree->git_dir = git_dir_behind(dot_git, &(bool){false});
    }
    return tree->git_dir;
}

char *work_tree_exclude_file(struct work_tree *tree)
{
    autofree char *common = git_dir_of(tree) ? git_common_dir(tree->git_dir, &(bool){false}) : NULL;
    return common ? path_join(common, "info/exclude") : NULL;
}

bool work_tree_tracks(struct work_tree *tree, const char *path)
{
    if (!tree->index.data && git_dir_of(tree)) {
        autofree char *file = path_join(tree->git_dir, "index");
        (void)read_regular(file, GIT_INDEX_MOST_BYTES, &tree->index);
    }
    return git_index_holds(&tree->index, path_below(path, tree->root));
}

/* How much of the absolute `path` a line of an ignore file names, or -1. */
static ptrdiff_t match_length(const char *line, const char *path)
{
    size_t len = strlen(line);
    bool directories_only = len > 0 && line[len - 1] == '/';
    len -= directories_only;
    const char *start = memchr(line, '/', len) ? "/" : "/**/";
    start += *line == '/';
    /* At the end, two stars stand for at least one component. */
    autofree char *pattern = xasprintf("%s%.*s", start, (int)len - ends_with(line, "/**"), line);
    autofree char *parent = directories_only ? path_parent(path) : NULL;
    if (len == 0 || glob_check(pattern, &(struct error){0}) < 0)
        return -1;
    return glob_cover_length(pattern, parent ? parent : path);
}

/* Applies an ignore file to a regular file, by its path from where the patterns apply. */
static void apply_file(const char *file, const char *name, bool *ignored)
{
    autobuf struct buf patterns = {0};
    autostrv struct strv lines = {0};
    autofree char *path = path_join("/", name);
    if (file && read_regular(file, GIT_TEXT_MOST_BYTES, &patterns))
        strv_split(&lines, buf_text(&patterns), "\n");
    for_each_string (line, &lines) {
        size_t len = strcspn(*line, "\r");
        while (len > 0 && (*line)[len - 1] == ' ')
            len--;
        (*line)[len] = '\0';
        bool negated = **line == '!';
        ptrdiff_t matched = **line == '#' ? -1 : match_length(*line + negated, path);
        /* A negation reopens only what it names. */
        if (matched == (ptrdiff_t)strlen(path) || (matched > 0 && !negated))
            *ignored = !negated;
    }
}

bool work_tree_ignores(struct work_tree *tree, const char *path)
{
    const char *name = path_below(path, tree->root);
    autofree char *exclude = work_tree_exclude_file(tree);
    bool ignored = false;
    apply_file(tree->shown_exclude ?: exclude, name, &ignored);
    for (const char *slash = name - 1; slash; slash = strchr(slash + 1, '/')) {
        autofree char *file = xasprintf("%.*s/.gitignore", (int)(slash - path), path);
        apply_file(file, slash + 1, &ignored);
    }
    return ignored;
}

void work_tree_free(struct work_tree *tree)
{
    free(tree->git_dir);
    buf_free(&tree->index);
}
