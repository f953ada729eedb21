/* The hooks and includes that git's settings name. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/files.h"
#include "judge/git_facts.h"
#include "judge/survey.h"
#include "policy/git_config.h"

#include <limits.h>

enum {
    MOST_CONFIG_FILES = 64,
    MOST_HOOK_PATHS = 64,
    MOST_INDEX_BYTES = 64 << 20,
};

struct repository {
    struct write_scope *scope;
    const char *work_tree; /* NULL outside a repository */
    const char *git_dir;   /* NULL until there is one */
    const char *nested;    /* the common directory, unless the repository is the workspace's */
    struct strv files;     /* the config files found so far */
    size_t hook_paths;
};

static bool read_whole(struct write_scope *scope, const char *path, size_t limit, struct buf *out)
{
    if (end_read(&(struct judge_end){-1, path}, limit, out) == 0)
        return true;
    scope->incomplete |= errno_is_shortage();
    return false;
}

/* The real path that a .git file or a commondir names, or NULL. */
static char *follow_pointer(struct write_scope *scope, const char *path)
{
    autobuf struct buf content = {0};
    if (!read_whole(scope, path, PATH_MAX, &content))
        return NULL;
    autofree char *named = streq(path_name(path), "commondir")
                               ? xstrndup(buf_text(&content), strcspn(buf_text(&content), "\r\n"))
                               : git_pointer_parse(&content);
    if (!named)
        return NULL;
    autofree char *parent = path_parent(path);
    autofree char *joined = path_join(parent, named);
    return real_path(joined);
}

/* Checkouts have to update a tracked file, and husky rewrites its folder at every install. */
static bool is_in_tracked_tree(const struct repository *repository, const char *path)
{
    const char *relative = repository->work_tree ? path_below(path, repository->work_tree) : NULL;
    /* git tracks nothing in .git, whatever a forged index says. */
    if (!relative || path_within(relative, ".git"))
        return false;
    if (!*relative || streq(relative, ".husky") || starts_with(relative, ".husky/"))
        return true;
    if (!repository->git_dir)
        return false;
    autofree char *index_path = path_join(repository->git_dir, "index");
    autobuf struct buf index = {0};
    return read_whole(repository->scope, index_path, MOST_INDEX_BYTES, &index) &&
           git_index_holds(&index, relative);
}

static void fence_target(const struct repository *repository, const char *path, const char *reason)
{
    autofree char *real = real_path(path);
    bool tracked = is_in_tracked_tree(repository, real);
    struct fence_cause cause = {tracked ? FENCE_REPORT : FENCE_PROTECT, NULL, reason,
                                repository->nested};
    survey_follow(repository->scope, path, cause);
    survey_links_below(repository->scope, real, cause);
}

static char *expand(const struct repository *repository, const char *base, const char *value)
{
    const char *home = repository->scope->policy->home;
    if (starts_with(value, "~/"))
        return home ? path_join(home, value + strlen("~/")) : NULL;
    return base || value[0] == '/' ? path_join(base ? base : "/", value) : NULL;
}

static void survey_entry(struct repository *repository, const char *file,
                         const struct git_entry *entry)
{
    if (!entry->value || !*entry->value)
        return;
    if (streq(entry->key, "core.hookspath") && repository->hook_paths++ < MOST_HOOK_PATHS) {
        autofree char *hooks = expand(repository, repository->work_tree, entry->value);
        autofree char *real = hooks ? real_path(hooks) : NULL;
        autofree char *parent = real ? path_parent(real) : NULL;
        /* A git directory's own hooks have their rules already. */
        if (real && !(streq(path_name(real), "hooks") && git_is_guarded(parent)))
            fence_target(repository, hooks, "core.hooksPath makes git run hooks from here");
    }
    if (streq(entry->key, "init.templatedir") && repository->hook_paths++ < MOST_HOOK_PATHS) {
        autofree char *templates = expand(repository, NULL, entry->value);
        if (templates)
            fence_target(repository, templates, "git copies hooks from here to new repositories");
    }
    /* A condition that is false now can be made true. */
    bool includes = streq(entry->key, "include.path") ||
                    (starts_with(entry->key, "includeif.") && ends_with(entry->key, ".path"));
    if (includes && repository->files.count < MOST_CONFIG_FILES) {
        autofree char *directory = path_parent(file);
        autofree char *included = expand(repository, directory, entry->value);
        if (included && !strv_contains(&repository->files, included)) {
            fence_target(repository, included, "git's config includes this file");
            strv_add(&repository->files, included);
        }
    }
}

/* Reads repository->files, which grows meanwhile, and releases it. */
static void survey_configs(struct repository *repository)
{
    const char *home = repository->scope->policy->home;
    const char *base = getenv("XDG_CONFIG_HOME");
    strv_add(&repository->files, "/etc/gitconfig");
    if (home)
        strv_add_owned(&repository->files, path_join(home, ".gitconfig"));
    if (base && base[0] == '/')
        strv_add_owned(&repository->files, path_join(base, "git/config"));
    else if (home)
        strv_add_owned(&repository->files, path_join(home, ".config/git/config"));
    for (size_t i = 0; i < repository->files.count; i++) {
        const char *file = repository->files.items[i];
        autofree char *real = access(file, F_OK) == 0 ? real_path(file) : NULL;
        autobuf struct buf text = {0};
        autogitconfig struct git_config config = {0};
        if (!real || !read_whole(repository->scope, real, GIT_CONFIG_MOST_BYTES, &text))
            continue;
        /* The entries before a fault still say what the user meant to run. */
        if (!git_config_parse(text.data, text.len, &config) && config.count == 0)
            continue;
        for (size_t entry = 0; entry < config.count; entry++)
            survey_entry(repository, file, &config.entries[entry]);
    }
    strv_free(&repository->files);
}

/* Returns the real path of git_dir/name. */
static char *follow_part(const struct repository *repository, const char *git_dir, const char *name)
{
    autofree char *path = path_join(git_dir, name);
    char *real = real_path(path);
    struct fence_cause cause = {FENCE_PROTECT, NULL, "a git hook or config file is a link to this",
                                repository->nested};
    if (!streq(real, path))
        survey_follow(repository->scope, path, cause);
    return real;
}

static void survey(struct write_scope *scope, const char *dot_git, bool own)
{
    struct stat status;
    if (lstat(dot_git, &status) < 0)
        return;
    if (own && !S_ISDIR(status.st_mode))
        write_scope_add(scope, dot_git,
                        (struct fence_cause){FENCE_PROTECT, NULL,
                                             "this decides where the next run's workspace is",
                                             NULL});
    autofree char *git_dir =
        S_ISREG(status.st_mode) ? follow_pointer(scope, dot_git) : real_path(dot_git);
    if (!git_dir)
        return;
    autofree char *pointer = path_join(git_dir, "commondir");
    autofree char *elsewhere = follow_pointer(scope, pointer);
    const char *common = elsewhere ? elsewhere : git_dir;
    if (own)
        write_scope_add(scope, common,
                        (struct fence_cause){FENCE_GIT_DIR, NULL,
                                             "the workspace's git directory stays in place", NULL});
    autofree char *work_tree = path_parent(dot_git);
    struct repository repository = {
        .scope = scope, .work_tree = work_tree, .git_dir = git_dir, .nested = own ? NULL : common};
    autofree char *hooks = follow_part(&repository, common, "hooks");
    survey_links_below(scope, hooks,
                       (struct fence_cause){FENCE_PROTECT, NULL, "a git hook is a link to this",
                                            repository.nested});
    strv_add_owned(&repository.files, follow_part(&repository, common, "config"));
    strv_add_owned(&repository.files, follow_part(&repository, git_dir, "config.worktree"));
    survey_configs(&repository);
}

void survey_repository(struct write_scope *scope, const char *dot_git)
{
    survey(scope, dot_git, false);
}

void survey_git(struct write_scope *scope, const struct strv *directories,
                struct strv *repositories)
{
    bool any = false;
    for_each_string (directory, directories) {
        autofree char *dot_git = path_join(*directory, ".git");
        if (access(dot_git, F_OK) < 0)
            continue;
        survey(scope, dot_git, true);
        if (!strv_contains(repositories, dot_git))
            strv_add(repositories, dot_git);
        any = true;
    }
    /* A repository may yet be made in the workspace, and a relative hooksPath would apply to it. */
    if (!any) {
        const char *workspace = scope->policy->workspace;
        survey_configs(&(struct repository){.scope = scope, .work_tree = workspace});
    }
}
