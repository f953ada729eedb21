#include "host/secret_files/secret_files.h"

#include "host/git/paths.h"
#include "host/git/run.h"
#include "host/secret_files/copy.h"
#include "host/secret_files/records.h"
#include "host/settings/loader.h"
#include "host/settings/workspace.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/targets_reader.h"

struct chooser {
    const struct policy *policy;
    json_t *remembered; /* a set of paths, or NULL */
    bool takes_configs; /* every path is git's config, whatever its directory is called */
    struct buf own;
    /* For each work tree: an object from the paths that lead into it to their real paths. */
    json_t *trees;
    struct strv *withheld;
};

/* `git init` in a subdirectory makes that the next run's workspace, so earlier ones above count. */
static json_t *read_remembered(const struct policy *policy)
{
    json_t *paths = json_object();
    if (policy->shared_git)
        withheld_record_read(policy->shared_git, paths);
    const char *lowest[] = {policy->start, policy->workspace};
    for (size_t i = 0; i < ARRAY_LEN(lowest) && lowest[i]; i++) {
        autofree char *directory = xstrdup(lowest[i]);
        while (directory[0] && (i == 0 || !path_within(policy->start, directory))) {
            withheld_record_read(directory, paths);
            *strrchr(directory, '/') = '\0';
        }
    }
    return paths;
}

static bool holds_secret(const struct chooser *chooser, const char *path, const char *real)
{
    const struct policy *policy = chooser->policy;
    enum secret_file kind = secret_file_kind(path);
    autobuf struct buf content = {0};
    if (chooser->takes_configs || secret_scan_is_config(policy, path) ||
        secret_scan_is_config(policy, real))
        return secret_copy_of_config(policy, real, &content) == SECRET_COPY_PARTIAL;
    /* A dotenv file may gain a secret with the user's next save. */
    return kind == SECRET_FILE_DOTENV || secret_copy_differs(policy, kind, real);
}

static void withhold_unless_own(struct chooser *chooser, const char *path, const char *real)
{
    if (holds_secret(chooser, path, real) &&
        !own_record_holds(chooser->policy->workspace, &chooser->own, real))
        strv_add(chooser->withheld, path);
}

/* The nearest work tree that holds the file, which the caller frees; or NULL. */
static char *work_tree_of(const struct policy *policy, const char *real)
{
    autofree char *directory = path_parent(real);
    for (; secret_files_are_sought_at(policy, directory); *strrchr(directory, '/') = '\0') {
        autofree char *entry = path_join(directory, ".git");
        if (access(entry, F_OK) == 0)
            return steal(directory);
    }
    return NULL;
}

/* git tracks none of its own files, and a link must not take one away from it. The work tree
 * `root`, which may be NULL, can itself lie beneath a git directory. */
static bool belongs_to_git(const struct policy *policy, const char *root, const char *real)
{
    const char *top = root ?: policy_below_workspace(policy, real) ? policy->workspace : "";
    return secret_scan_is_config(policy, real) || strstr(real + strlen(top), "/.git/");
}

/* A directory called .env is a Python environment. */
static void sort_into_tree(struct chooser *chooser, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        /* The command may have closed a directory on the way, and could open it again. */
        if (errno == EACCES && set_has(chooser->remembered, path))
            strv_add(chooser->withheld, path);
        return;
    }
    autofree char *real = realpath(path, NULL);
    if (!real || !(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))
        return;
    autofree char *root = work_tree_of(chooser->policy, real);
    bool is_gits = belongs_to_git(chooser->policy, root, real);
    /* A sandbox can make a link to any file, and must not have it copied in as a config. */
    bool leads_out = chooser->takes_configs && !policy_below_workspace(chooser->policy, real);
    if (!streq(real, path) && (is_gits || leads_out || secret_file_is_example(path_name(real))))
        return;
    if (is_gits || !root) {
        withhold_unless_own(chooser, path, real);
        return;
    }
    if (!json_object_get(chooser->trees, root))
        (void)json_object_set_new_nocheck(chooser->trees, root, json_object());
    (void)json_object_set_new_nocheck(json_object_get(chooser->trees, root), path,
                                      json_string_nocheck(real));
}

static bool ask_git(const struct git_tree *tree, const char *const *arguments,
                    const struct buf *input, struct buf *output)
{
    const struct git_call call = {tree->policy, tree->git_dir, tree->work_tree, arguments,
                                  .input = input};
    return git_run(&call, output, &(struct error){0}) == 0;
}

/* A sandbox can add any name to the index, but not content that it has never seen. */
static bool git_holds_content(const struct git_tree *tree, const char *real)
{
    autofree char *entry = xasprintf(":0:%s", path_below(real, tree->work_tree));
    autobuf struct buf stored = {0};
    autobuf struct buf content = {0};
    return ask_git(tree, TEXTS("cat-file", "blob", entry), NULL, &stored) && stored.len > 0 &&
           read_real_file(real, stored.len, &content) && content.len == stored.len &&
           memcmp(content.data, stored.data, stored.len) == 0;
}

/* A build copies tracked files, such as a test's key store, to its output. */
static bool is_built_copy(const struct git_tree *tree, const char *real)
{
    const char *below = real + strlen(tree->work_tree);
    autobuf struct buf content = {0};
    autobuf struct buf id = {0};
    autobuf struct buf found = {0};
    return (strstr(below, "/target/") || strstr(below, "/build/") || strstr(below, "/out/")) &&
           read_real_file(real, MOST_COPIED_BYTES, &content) && content.len > 0 &&
           ask_git(tree, TEXTS("hash-object", "--no-filters", "--stdin"), &content, &id) &&
           ask_git(tree, TEXTS("cat-file", "--batch-check=%(objecttype)"), &id, &found) &&
           streq(buf_text(&found), "blob\n");
}

/* If git cannot answer, nothing counts as tracked. */
static void choose_in_tree(struct chooser *chooser, const char *root, json_t *files)
{
    autofree char *git_dir = workspace_git_directory(root);
    const struct git_tree tree = {chooser->policy, root, git_dir};
    autostrv struct strv names = {0};
    autostrv struct strv tracked = {0};
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (files, path, value)
        strv_add(&names, path_below(json_string_value(value), root));
    if (git_paths_tracked(&tree, &names, &tracked, &(struct error){0}) < 0)
        strv_free(&tracked);
    /* That work tree may have been a run's workspace. */
    if (chooser->remembered && tracked.count > 0 && !streq(root, chooser->policy->workspace))
        withheld_record_read(root, chooser->remembered);
    size_t next = 0; /* `tracked` is in the order of `names` */
    json_object_foreach (files, path, value) {
        const char *real = json_string_value(value);
        bool is_tracked =
            next < tracked.count && streq(tracked.items[next], path_below(real, root));
        next += is_tracked;
        if (is_tracked && !set_has(chooser->remembered, path) &&
            !set_has(chooser->remembered, real))
            continue;
        if (is_tracked && git_holds_content(&tree, real))
            withheld_record_forget(chooser->policy, path);
        else if (!is_built_copy(&tree, real))
            withhold_unless_own(chooser, path, real);
    }
}

static void choose(struct chooser chooser, const struct strv *paths)
{
    autojson json_t *trees = json_object();
    chooser.trees = trees;
    for_each_string (path, paths)
        sort_into_tree(&chooser, *path);
    const char *root = NULL;
    json_t *files = NULL;
    json_object_foreach (trees, root, files)
        choose_in_tree(&chooser, root, files);
    buf_free(&chooser.own);
}

void secret_files_choose(const struct policy *policy, const struct strv *paths,
                         struct strv *withheld)
{
    autojson json_t *remembered = paths->count > 0 ? read_remembered(policy) : NULL;
    choose((struct chooser){policy, remembered, .withheld = withheld}, paths);
}

/* For a backup of a config, or a file that one includes. */
static void add_if_credentials(struct policy *policy, const char *path)
{
    autofree char *real = real_path(path);
    autobuf struct buf copy = {0};
    if (secret_files_are_sought_at(policy, real) && !strv_contains(&policy->git_configs, real) &&
        secret_copy_of_config(policy, real, &copy) == SECRET_COPY_PARTIAL)
        strv_add(&policy->git_configs, real);
}

static void list_configs(struct loader *loader, struct strv *configs)
{
    struct policy *policy = loader->policy;
    /* The scan may know a git directory only by its usual name, or by its HEAD. */
    const char *below =
        loader->git_common ? policy_below_workspace(policy, loader->git_common) : NULL;
    if (loader->git_links_back || (below && !streq(below, ".git"))) {
        strv_add_owned(configs, path_join(loader->git_common, "config"));
        strv_add_owned(configs, path_join(loader->git_directory, "config.worktree"));
    }
    strv_sort_unique(configs);
    choose((struct chooser){policy, .takes_configs = true, .withheld = &policy->git_configs},
           configs);
    for_each_string (config, configs) {
        autogittargets struct git_targets targets = {0};
        if (!streq_any(path_name(*config), "config", "config.worktree"))
            add_if_credentials(policy, *config);
        else if (!git_read_targets(*config, policy->home, &targets))
            continue;
        git_add_nested_targets(policy, *config, &targets);
        for_each_string (included, &targets.includes)
            add_if_credentials(policy, *included);
    }
}

void secret_files_hide(struct loader *loader)
{
    struct policy *policy = loader->policy;
    autojson json_t *remembered = read_remembered(policy);
    autostrv struct strv withheld = {0};
    autostrv struct strv files = {0};
    autostrv struct strv configs = {0};
    if (!secret_scan_run(&(struct secret_scan){policy, .files = &files, .configs = &configs}))
        add_note(&policy->warnings,
                 "secret files were looked for in only the first %d directories of %s or its git "
                 "directory; start in a smaller project, or name one with --workspace",
                 MOST_SCANNED_DIRECTORIES, policy->workspace);
    for (void *at = json_object_iter(remembered); at; at = json_object_iter_next(remembered, at)) {
        const char *path = json_object_iter_key(at);
        struct stat status;
        if (secret_files_are_sought_at(policy, path))
            strv_add(&files, path);
        else if (stat(path, &status) == 0 ? !S_ISDIR(status.st_mode) : errno == EACCES)
            strv_add(&withheld, path);
    }
    strv_sort_unique(&files);
    choose((struct chooser){policy, remembered, .withheld = &withheld}, &files);
    strv_sort_unique(&withheld);
    for_each_string (path, &withheld)
        add_default_path(loader, KEY_DENY_READ, SECRET_FILE_RULE, *path);
    list_configs(loader, &configs);
}

void secret_files_adopt(const struct policy *policy, const struct strv *paths)
{
    autostrv struct strv named = {0};
    autostrv struct strv chosen = {0};
    for_each_string (path, paths) {
        if (secret_files_are_sought_at(policy, *path) &&
            (secret_file_kind(*path) != SECRET_FILE_NONE || secret_scan_is_config(policy, *path)) &&
            secret_files_governs(policy, *path))
            strv_add(&named, *path);
    }
    secret_files_choose(policy, &named, &chosen);
    for_each_string (path, &chosen)
        own_record_add(policy->workspace, *path);
}

void secret_files_record(struct policy *policy)
{
    if (!policy->workspace || policy->as_srt)
        return;
    autostrv struct strv paths = {0};
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (secret_files_is_rule(rule))
            strv_add(&paths, rule->text);
    }
    struct error err;
    if (paths.count > 0 && withheld_record_add(policy, &paths, &err) < 0)
        add_note(&policy->warnings,
                 "%s, so a secret file stays withheld only while git does not track it", err.text);
}
