#include "host/stage/stage.h"

#include "host/stage/git_copy.h"
#include "host/stage/scan.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/overlay.h"

#include <fcntl.h>

struct stage {
    struct store store;
    char *state;
    bool ephemeral;
    bool in_memory; /* an ephemeral layer that the state's filesystem cannot hold */
};

static void stage_free(struct stage *stage)
{
    store_close(&stage->store);
    free(stage->state);
    free(stage);
}

/* The directory itself is never copied, so its group matters only as a sign of its files'. */
static bool holds_files_of_group(const char *tree, gid_t group)
{
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, tree, &names) < 0)
        return false;
    for_each_string (name, &names) {
        autofree char *path = path_join(tree, *name);
        struct stat info;
        if (lstat(path, &info) == 0 && info.st_uid == geteuid() && info.st_gid == group)
            return true;
    }
    return false;
}

static int check_tree(const struct stage *stage, const char *tree, struct error *err)
{
    autofree char *stages = path_join(stage->state, STAGES_NAME);
    struct stat info;
    if (stat(tree, &info) < 0)
        return fail_errno(err, "cannot stage %s", tree);
    if (path_within(stages, tree) || path_within(tree, stages)) {
        error_set(err, 0, "cannot stage %s, because it overlaps the stages in %s", tree, stages);
        return fail_with_fix(err, "set XDG_STATE_HOME to a directory outside the workspace");
    }
    /* Only the user's own IDs exist inside, and the kernel copies no file whose owner does not. */
    if (info.st_uid != geteuid()) {
        error_set(err, 0, "cannot stage %s, because it belongs to user %u", tree, info.st_uid);
        return fail_with_fix(err, "run bawn as that user; root can pass --user owner");
    }
    if (info.st_gid != getegid() && holds_files_of_group(tree, info.st_gid)) {
        error_set(err, 0, "cannot stage %s, because its files' group %u is not your primary group",
                  tree, info.st_gid);
        return fail_with_fix(err,
                             "run bawn under sg(1) or, as root, with --user owner:%u; or change "
                             "the files with `chgrp -R %u`",
                             info.st_gid, getegid());
    }
    return 0;
}

static int add_tree(struct stage *stage, const char *tree, struct error *err)
{
    for_each_string (staged, &stage->store.trees) {
        if (path_within(tree, *staged))
            return check_tree(stage, *staged, err);
        if (path_within(*staged, tree)) {
            error_set(err, 0, "cannot stage %s, because it holds the staged %s", tree, *staged);
            return fail_with_fix(err, "make it the --workspace");
        }
    }
    if (check_tree(stage, tree, err) < 0)
        return -1;
    return store_add_tree(&stage->store, tree, !stage->ephemeral, err);
}

static int open_store(struct stage *stage, const char *workspace, struct error *err)
{
    struct store *store = &stage->store;
    if (stage->ephemeral) {
        if (store_open_ephemeral(stage->state, store, err) < 0)
            return -1;
        stage->in_memory = !overlay_can_hold_layers(store->directory);
        return 0;
    }
    autofree char *path = store_path(stage->state, workspace);
    if (store_open(path, STORE_CREATE, store, err) < 0 || store_require_settled(store, err) < 0)
        return -1;
    if (store->trees.count > 0 && !streq(store->trees.items[0], workspace))
        return fail(err, "the stage in %s belongs to %s", path, store->trees.items[0]);
    if (store->trees.count == 0 && !overlay_can_hold_layers(store->directory))
        return overlay_refuse_store(stage->state, err);
    return 0;
}

static int prepare(struct stage *stage, const char *workspace, const struct strv *others,
                   struct error *err)
{
    if (check_tree(stage, workspace, err) < 0 || open_store(stage, workspace, err) < 0 ||
        add_tree(stage, workspace, err) < 0)
        return -1;
    for_each_string (other, others)
        if (add_tree(stage, *other, err) < 0)
            return -1;
    if (stage->ephemeral)
        return 0;
    git_copy_keep_base(&stage->store);
    return scan_begin_run(&stage->store, err);
}

int stage_open(const char *workspace, bool ephemeral, const char *state, const struct strv *others,
               struct stage **stage, struct error *err)
{
    *stage = NULL;
    if (!workspace) {
        error_set(err, 0, "there is no workspace to stage");
        return fail_with_fix(err, "run bawn in a project's directory, or pass --workspace");
    }
    struct stage *opened = xmalloc(sizeof *opened);
    *opened = (struct stage){STORE_CLOSED, .state = real_path(state), .ephemeral = ephemeral};
    if (prepare(opened, workspace, others, err) < 0) {
        stage_free(opened);
        return -1;
    }
    *stage = opened;
    return 0;
}

void stage_plan(const struct stage *stage, struct plan_stage *plan)
{
    if (!stage)
        return;
    plan->store = xstrdup(stage->store.path);
    plan->in_memory = stage->in_memory;
    strv_extend(&plan->trees, stage->store.trees.items);
}

bool stage_covers(const struct stage *stage, const char *path)
{
    return stage && text_match(path, path_within, (const char *const *)stage->store.trees.items);
}

const struct store *stage_store(const struct stage *stage)
{
    return !stage || stage->in_memory ? NULL : &stage->store;
}

void stage_close(struct stage *stage, struct buf *summary)
{
    if (!stage)
        return;
    struct error err;
    if (!stage->ephemeral)
        git_copy_keep_base(&stage->store);
    int result =
        stage->ephemeral ? store_remove(&stage->store, &err) : scan_record(&stage->store, &err);
    if (result < 0)
        text_add_notice(summary, err.text);
    if (result != 0 && !stage->ephemeral)
        buf_add_text(summary, "bawn: changes are staged: see `bawn stage diff`, then "
                              "`bawn stage apply` or `bawn stage discard`\n");
    store_sweep(stage->state);
    stage_free(stage);
}
