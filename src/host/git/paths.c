#include "host/git/paths.h"

#include "host/git/run.h"
#include "host/settings/dirs.h"
#include "host/settings/workspace.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MOST_CACHE_BYTES = 4 << 20,
    /* With more names, git lists the whole index sooner than it matches each entry against them. */
    MOST_PATHSPECS = 32,
};

/* The cache is the index's identity, then each name after a + or a -, all ending in a NUL. This
 * gives an object that maps each name to its answer. */
static json_t *read_answers(const char *file, const char *identity)
{
    json_t *answers = json_object();
    autobuf struct buf text = {0};
    if (read_regular(file, MOST_CACHE_BYTES, &text) && text.len < MOST_CACHE_BYTES &&
        streq(buf_text(&text), identity) && text.data[text.len - 1] == '\0')
        git_read_marked(&text, text.data, answers);
    return answers;
}

/* The cache can be made again, so it is not worth a sync, and a failure only costs time. */
static void write_answers(const char *file, const char *identity, json_t *answers)
{
    autobuf struct buf text = {0};
    buf_add(&text, identity, strlen(identity) + 1);
    const char *name = NULL;
    json_t *answer = NULL;
    json_object_foreach (answers, name, answer)
        buf_printf(&text, "%c%s%c", json_is_true(answer) ? '+' : '-', name, '\0');
    autofree char *directory = path_parent(file);
    autofree char *temporary = xasprintf("%s.XXXXXX", file);
    struct error err;
    autoclose int fd = !settings_may_keep(directory) || make_directories(directory, 0700, &err) < 0
                           ? -1
                           : mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0 && (write_all(fd, text.data, text.len) < 0 || rename(temporary, file) < 0))
        (void)unlink(temporary);
}

static int ask_git(const struct git_tree *tree, const struct strv *names, json_t *answers,
                   struct error *err)
{
    autostrv struct strv arguments = {0};
    strv_split(&arguments, "--literal-pathspecs ls-files -z --", " ");
    for_each_string (name, names) {
        (void)json_object_set_new_nocheck(answers, *name, json_false());
        if (names->count <= MOST_PATHSPECS)
            strv_add(&arguments, *name);
    }
    autobuf struct buf listed = {0};
    struct git_call call = {tree->policy, tree->git_dir, tree->work_tree,
                            .arguments = (const char *const *)arguments.items};
    if (git_run(&call, &listed, err) != 0)
        return -1;
    for (size_t at = 0; at < listed.len;) {
        char *entry = listed.data + at;
        at += strlen(entry) + 1;
        for (char *end = strchr(entry, '\0'); end; end = strrchr(entry, '/')) {
            *end = '\0';
            if (json_is_false(json_object_get(answers, entry)))
                (void)json_object_set_new_nocheck(answers, entry, json_true());
        }
    }
    return 0;
}

int git_paths_tracked(const struct git_tree *tree, const struct strv *names, struct strv *tracked,
                      struct error *err)
{
    if (names->count == 0)
        return 0;
    autofree char *index = path_join(tree->git_dir, "index");
    struct stat status;
    if (stat(index, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_errno(err, "cannot read %s", index);
    autofree char *identity =
        xasprintf("%ju %jd %jd.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                  (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    autofree char *id = settings_workspace_id(tree->work_tree);
    autofree char *relative = xasprintf("git-tracked/%s.v1", id);
    autofree char *file = settings_state_path(relative);
    autojson json_t *answers = read_answers(file, identity);
    autostrv struct strv unknown = {0};
    for_each_string (name, names) {
        if (!json_object_get(answers, *name))
            strv_add(&unknown, *name);
    }
    if (unknown.count > 0) {
        if (ask_git(tree, &unknown, answers, err) < 0)
            return -1;
        write_answers(file, identity, answers);
    }
    for_each_string (name, names) {
        if (json_is_true(json_object_get(answers, *name)))
            strv_add(tracked, *name);
    }
    return 0;
}

int git_paths_ignored(const struct git_tree *tree, const struct strv *names, struct strv *ignored,
                      struct error *err)
{
    static const char *const arguments[] = {"check-ignore", "--no-index", "-z", "--stdin", NULL};
    autobuf struct buf input = {0};
    autobuf struct buf output = {0};
    /* Without the dot, git would take a leading colon for the magic of a pathspec. */
    for_each_string (name, names)
        buf_printf(&input, "./%s%c", *name, '\0');
    struct git_call call = {tree->policy, tree->git_dir,   tree->work_tree,
                            arguments,    .input = &input, .user_config = true};
    int status = names->count > 0 ? git_run(&call, &output, err) : 0;
    /* The status 1 says that none is ignored. */
    if (status != 0 && status != 1)
        return -1;
    for (const char *name = NULL; git_next_field(&output, &name);) {
        if (starts_with(name, "./"))
            strv_add(ignored, name + strlen("./"));
    }
    return 0;
}

bool git_path_is_tracked(const struct policy *policy, const char *path)
{
    autofree char *git_dir = workspace_git_directory(policy->workspace);
    autostrv struct strv names = {0};
    autostrv struct strv tracked = {0};
    struct error ignored;
    strv_add(&names, path_below(path, policy->workspace));
    return git_paths_tracked(&(struct git_tree){policy, policy->workspace, git_dir}, &names,
                             &tracked, &ignored) == 0 &&
           tracked.count > 0;
}
