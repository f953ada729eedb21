#include "host/stage/git_copy.h"

#include "host/git/run.h"
#include "lib/base/copy.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/config.h"

#include <fcntl.h>

enum {
    MOST_DEPTH = 32,
    MOST_LIST_BYTES = 1 << 20,
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64,
    DIRECTORY = O_RDONLY | O_DIRECTORY,
};

static const char *const side_names[] = {"base", "staged", "real"};

enum part {
    PART_REFS = 1,
    PART_INDEX = 2,
    PART_TABLES = 4, /* of reftable. Each has a name of its own, and never changes */
    PART_ALL = 7,
};

bool is_object_id(const char *text)
{
    size_t len = text ? strlen(text) : 0;
    return (len == SHA1_DIGITS || len == SHA256_DIGITS) && strspn(text, "0123456789abcdef") == len;
}

/* Of the logs only the stash's is needed, since that is the list of stashes. */
static unsigned part_of(const char *name)
{
    const char *own = git_file_in_work_tree(name);
    if (git_file_is_index(name))
        return PART_INDEX;
    if (starts_with(own, "reftable/") && !streq(own, "reftable/tables.list"))
        return PART_TABLES;
    bool is_log = starts_with(own, "logs/");
    bool is_ref =
        streq_any(name, "shallow", "logs/refs/stash") || (git_file_is_state(name) && !is_log);
    return is_ref ? PART_REFS : 0;
}

static bool leads_to_state(const char *name)
{
    return streq(name, "worktrees") || path_within("logs/refs", name) ||
           (starts_with(name, "worktrees/") && strchr(name, '/') == strrchr(name, '/')) ||
           (part_of(name) && !streq(git_file_in_work_tree(name), "logs"));
}

/* `to` is bawn's own, and has no link in it. */
static void copy_file(int from, const char *source, int to, const char *name)
{
    autoclose int input = open_regular(from, source);
    if (input < 0)
        return;
    autofree char *above = xstrdup(name);
    for (char *slash = strchr(above, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)unlinkat(to, above, 0);
        (void)mkdirat(to, above, 0700);
        *slash = '/';
    }
    (void)!remove_tree(to, name);
    autoclose int output = create_private(to, name);
    (void)!copy_bytes(input, output);
}

/* Copies those parts from one git directory to another, or with `to` at -1 removes them. Returns
 * the parts that it met. */
static unsigned visit(int from, const char *directory, int depth, unsigned parts, int to)
{
    autoclose int listed = open_below(from, *directory ? directory : ".", DIRECTORY);
    autostrv struct strv names = {0};
    unsigned met = 0;
    if (listed < 0 || depth == MOST_DEPTH || list_names(listed, ".", &names) < 0)
        return met;
    for_each_string (entry, &names) {
        autofree char *name = xasprintf("%s%s%s", directory, *directory ? "/" : "", *entry);
        struct identity file;
        if ((!part_of(name) && !leads_to_state(name)) || identify(listed, *entry, &file) < 0)
            continue;
        if (S_ISDIR(file.mode)) {
            met |= leads_to_state(name) ? visit(from, name, depth + 1, parts, to) : 0;
            continue;
        }
        unsigned part = part_of(name);
        met |= part;
        if ((part & parts) && to < 0)
            (void)unlinkat(listed, *entry, 0);
        else if ((part & parts) && (part != PART_TABLES || faccessat(to, name, F_OK, 0) < 0))
            copy_file(from, name, to, name);
    }
    return met;
}

/* The user's git removes the tables that it has compacted, which the stage's list may name. */
static void complete_tables(int base, int upper)
{
    autobuf struct buf list = {0};
    autostrv struct strv names = {0};
    autoclose int tables = open_below(upper, "reftable", DIRECTORY);
    if (tables >= 0 && read_content(tables, "tables.list", S_IFREG, MOST_LIST_BYTES, &list) == 0)
        strv_split(&names, buf_text(&list), "\n");
    for_each_string (name, &names) {
        autofree char *source = path_join("reftable", *name);
        struct identity file;
        if (!strchr(*name, '/') && identify(tables, *name, &file) == 0 && !file.mode)
            copy_file(base, source, tables, *name);
    }
}

static int open_base(const struct store *store, size_t tree, bool create)
{
    autofree char *name = xasprintf("base.%zu", tree);
    if (create)
        (void)mkdirat(store->directory, name, 0700);
    return open_below(store->directory, name, DIRECTORY);
}

/* The user's git may prune objects on which only the stage's commits and index depend. Links cost
 * no room. One that the layer has a name for is left, since a link would make it a conflict. */
static void keep_objects(int real, int upper, int base)
{
    autostrv struct strv directories = {0};
    (void)!list_names(real, "objects", &directories);
    (void)mkdirat(base, "objects", 0700);
    for_each_string (directory, &directories) {
        autofree char *path = path_join("objects", *directory);
        autoclose int from = streq(*directory, "info") ? -1 : open_below(real, path, DIRECTORY);
        autoclose int staged = open_below(upper, path, DIRECTORY);
        autostrv struct strv names = {0};
        (void)mkdirat(base, path, 0700);
        autoclose int to = open_below(base, path, DIRECTORY);
        (void)!list_names(from, ".", &names);
        for_each_string (name, &names) {
            struct identity file;
            bool is_object = ends_with(*name, ".pack") || ends_with(*name, ".idx") ||
                             !(*name)[strspn(*name, "0123456789abcdef")];
            if (is_object && identify(staged, *name, &file) == 0 && !file.mode &&
                linkat(from, *name, to, *name, 0) < 0 && errno == EXDEV)
                return;
        }
    }
}

/* A tree is a work tree or a git directory. */
static const char *top_repository(int real)
{
    if (faccessat(real, ".git/HEAD", F_OK, 0) == 0)
        return ".git";
    return faccessat(real, "HEAD", F_OK, 0) == 0 && faccessat(real, "objects", F_OK, 0) == 0 ? "."
                                                                                             : NULL;
}

void git_copy_keep_base(const struct store *store)
{
    for (size_t tree = 0; tree < store->trees.count; tree++) {
        struct error ignored;
        autoclose int root = store_open_real(store, tree, &ignored);
        autoclose int layer = store_open_upper(store, tree, &ignored);
        const char *top = root < 0 ? NULL : top_repository(root);
        if (!top)
            continue;
        autoclose int real = open_below(root, top, DIRECTORY);
        autoclose int upper = open_below(layer, top, DIRECTORY);
        unsigned touched = upper < 0 ? 0 : visit(upper, "", 0, 0, -1);
        /* It is too late for a stage that has no base yet. */
        autoclose int base = open_base(store, tree, touched == 0);
        if (base < 0)
            continue;
        unsigned stale = ~touched & (PART_REFS | PART_INDEX);
        (void)visit(base, "", 0, stale | (touched & PART_REFS ? 0 : PART_TABLES), -1);
        (void)visit(real, "", 0, stale | PART_TABLES, base);
        complete_tables(base, upper);
        if (touched)
            keep_objects(real, upper, base);
    }
}

static void add_staged(const struct repository *repository, int copy)
{
    for (const struct change *change = repository->first; change < repository->end; change++) {
        const char *name = repository_name(repository, change);
        if (!part_of(name) || (change->kind == CHANGE_NONE && !repository->diverged))
            continue;
        if (S_ISREG(change->staged.mode))
            copy_file(change->tree->upper, change->relative, copy, name);
        else if (!S_ISDIR(change->staged.mode))
            (void)!remove_tree(copy, name);
    }
}

/* Only what says how to read the files. */
static void make_config(int upper, int real, struct buf *out)
{
    autobuf struct buf text = {0};
    autogitconfig struct git_config config = {0};
    if (read_content(upper, "config", S_IFREG, GIT_CONFIG_MOST_BYTES, &text) == 0 ||
        read_content(real, "config", S_IFREG, GIT_CONFIG_MOST_BYTES, &text) == 0)
        (void)!git_config_parse(text.data, text.len, &config);
    buf_add_text(out, "[core]\nrepositoryformatversion=1\nbare=true\n[extensions]\n");
    for (size_t i = 0; i < config.count; i++) {
        const char *value = config.entries[i].value ? config.entries[i].value : "";
        if (streq(config.entries[i].key, "extensions.objectformat") && streq(value, "sha256"))
            buf_add_text(out, "objectformat=sha256\n");
        if (streq(config.entries[i].key, "extensions.refstorage") && streq(value, "reftable"))
            buf_add_text(out, "refstorage=reftable\n");
    }
}

static void put(int directory, const char *name, const char *text)
{
    autoclose int fd = create_private(directory, name);
    (void)!write_all(fd, text, strlen(text));
}

static void complete(struct git_copies *copies, int copy, const struct buf *config)
{
    autostrv struct strv linked = {0};
    put(copy, "config", config->data);
    put(copy, "HEAD", "ref: refs/heads/none\n");
    (void)mkdirat(copy, "objects", 0700);
    (void)mkdirat(copy, "refs", 0700);
    (void)!list_names(copy, "worktrees", &linked);
    for_each_string (name, &linked) {
        autofree char *pointer = xasprintf("worktrees/%s/commondir", *name);
        put(copy, pointer, "../..\n");
        strv_printf(&copies->work_trees, "worktrees/%s/", *name);
    }
}

bool git_copies_run(const struct git_copies *copies, enum git_side side, const char *work_tree,
                    const char *const *arguments, const struct buf *input, struct buf *output)
{
    autofree char *git_dir = xasprintf("%s/%s/%s", copies->directory, side_names[side], work_tree);
    autobuf struct buf stores = {0};
    buf_add_text(&stores, "GIT_ALTERNATE_OBJECT_DIRECTORIES=");
    for (int i = 0; i < (int)ARRAY_LEN(copies->objects); i++) {
        if (copies->objects[i] >= 0)
            buf_printf(&stores, "%s:", fd_path(GIT_FIRST_INHERITED + i).text);
    }
    struct git_call call = {copies->policy,
                            git_dir,
                            .arguments = arguments,
                            .variables = TEXTS(stores.data, "GIT_REF_PARANOIA=1"),
                            .input = input,
                            .inherited = copies->objects,
                            .inherited_count = ARRAY_LEN(copies->objects)};
    return git_run(&call, output, copies->err) == 0;
}

static void read_head(const struct git_copies *copies, enum git_side side, const char *work_tree)
{
    autobuf struct buf value = {0};
    buf_add_text(&value, "ref: ");
    if (!git_copies_run(copies, side, work_tree, TEXTS("symbolic-ref", "-q", "HEAD"), NULL,
                        &value)) {
        buf_truncate(&value, 0);
        if (!git_copies_run(copies, side, work_tree, TEXTS("rev-parse", "--verify", "HEAD"), NULL,
                            &value))
            return;
    }
    buf_truncate(&value, value.len - 1);
    autofree char *name = xasprintf("%sHEAD", work_tree);
    if (!streq(value.data, "ref: refs/heads/none"))
        (void)json_object_set_new_nocheck(copies->refs[side], name,
                                          json_string_nocheck(value.data));
}

static int read_refs(const struct git_copies *copies, enum git_side side)
{
    static const char format[] =
        "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
    autobuf struct buf listed = {0};
    autostrv struct strv lines = {0};
    if (!git_copies_run(copies, side, "", TEXTS("for-each-ref", format), NULL, &listed))
        return -1;
    for_each_string (work_tree, &copies->work_trees)
        read_head(copies, side, *work_tree);
    strv_split(&lines, buf_text(&listed), "\n");
    for_each_string (line, &lines) {
        char *value = *line;
        const char *name = strsep(&value, " ");
        if (value)
            (void)json_object_set_new_nocheck(copies->refs[side], name, json_string_nocheck(value));
    }
    return 0;
}

/* git would follow these out of the stage. */
static int check_objects(const struct repository *repository, struct error *err)
{
    for (const struct change *change = repository->first; change < repository->end; change++) {
        if (path_within(repository_name(repository, change), "objects") &&
            (S_ISLNK(change->staged.mode) ||
             (change->staged.mode && ends_with(change->path, "/alternates"))))
            return fail(err, "%s points to other objects", change->path);
    }
    return 0;
}

int git_copies_open(struct git_copies *copies, const struct store *store)
{
    const struct repository *repository = copies->repository;
    if (check_objects(repository, copies->err) < 0)
        return -1;
    bool keeps_base = repository->diverged && streq_any(repository->relative, ".", ".git");
    autoclose int real = open_below(repository->tree->real, repository->relative, O_PATH);
    autoclose int upper = open_below(repository->tree->upper, repository->relative, O_PATH);
    autoclose int base = keeps_base ? open_base(store, repository->tree->number, false) : -1;
    copies->objects[0] = open_below(real, "objects", DIRECTORY);
    copies->objects[1] = open_below(upper, "objects", DIRECTORY);
    copies->objects[2] = open_below(base, "objects", DIRECTORY);
    copies->has_base = base >= 0 || !repository->diverged;
    copies->directory = path_join(store->path, "copies.XXXXXX");
    autobuf struct buf config = {0};
    make_config(upper, real, &config);
    strv_add(&copies->work_trees, "");
    if (!mkdtemp(copies->directory))
        return fail_errno(copies->err, "cannot write to the stage in %s", store->path);
    for (enum git_side side = 0; side < SIDE_END; side++) {
        autofree char *path = path_join(copies->directory, side_names[side]);
        autoclose int copy = mkdir(path, 0700) < 0 ? -1 : open(path, DIRECTORY | O_CLOEXEC);
        if (copy < 0)
            return fail_errno(copies->err, "cannot write to the stage in %s", store->path);
        (void)visit(side != SIDE_REAL && base >= 0 ? base : real, "", 0, PART_ALL, copy);
        (void)visit(real, "", 0, PART_TABLES, copy);
        if (side == SIDE_STAGED)
            add_staged(repository, copy);
        complete(copies, copy, &config);
        copies->refs[side] = json_object();
    }
    strv_sort_unique(&copies->work_trees);
    for (enum git_side side = copies->has_base ? SIDE_BASE : SIDE_STAGED; side < SIDE_END; side++) {
        if (read_refs(copies, side) < 0)
            return -1;
    }
    return 0;
}

void git_copies_close(struct git_copies *copies)
{
    if (!copies->directory)
        return;
    (void)!remove_tree(AT_FDCWD, copies->directory);
    free(copies->directory);
    for_each_in (fd, copies->objects)
        close_fd(fd);
    for_each_in (refs, copies->refs)
        json_decref(*refs);
    strv_free(&copies->work_trees);
}
