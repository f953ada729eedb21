#include "host/boundary/shares.h"

#include "host/stage/store.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/mount/overlay.h"
#include "lib/mount/tree.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <mntent.h>

static const char *const system_directories[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/gnu", NULL};

struct sharer {
    const struct policy *policy;
    const struct provisions *provisions;
    const struct store *staged_grants; /* may be NULL */
    const struct store *staged_home;   /* may be NULL */
    const struct plan *plan;
    int directory;       /* the scratch */
    struct strv changes; /* real paths at which what is shown may change */
    json_t *taken;       /* the paths inside that have a share */
    struct shares *shares;
    struct error *err;
};

static uint64_t identity_of(const char *path)
{
    struct statx status = {0};
    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return 0;
    return (status.stx_ino << 32 ^ (uint64_t)status.stx_btime.tv_nsec << 1) | 1;
}

static struct share *add_share(struct sharer *sharer, enum share_kind kind, const char *path,
                               char *source, bool is_directory)
{
    struct shares *shares = sharer->shares;
    (void)set_add(sharer->taken, path);
    bool is_callers =
        kind == SHARE_WRITABLE ||
        (kind == SHARE_READ_ONLY && !text_match(source, path_within, system_directories) &&
         !path_within(source, shares->scratch));
    return array_add(shares->list, shares->count,
                     (struct share){kind, xstrdup(path), source, NULL, is_directory, is_callers});
}

static int store_file(const struct sharer *sharer, const char *name, const struct buf *content)
{
    if (tree_make_point(sharer->directory, name, false) < 0 ||
        fchmodat(sharer->directory, name, 0600, 0) < 0)
        return -1;
    autoclose int fd = openat(sharer->directory, name, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return fd < 0 || write_all(fd, content->data, content->len) < 0 ? -1 : fchmod(fd, 0400);
}

/* A file or directory of the scratch stands in for the host's. Without content it is unreadable. */
static int add_stand_in(struct sharer *sharer, const char *path, bool is_directory,
                        const struct buf *content)
{
    autofree char *name = xasprintf("%zu", sharer->shares->count);
    if ((content ? store_file(sharer, name, content)
                 : tree_make_point(sharer->directory, name, is_directory)) < 0)
        return fail_errno(sharer->err, "cannot make a stand-in for %s", path);
    add_share(sharer, is_directory ? SHARE_EMPTY : SHARE_READ_ONLY, path,
              path_join(sharer->shares->scratch, name), is_directory);
    return 0;
}

static enum step_kind kind_at(const struct sharer *sharer, const char *real)
{
    for_each_string (hidden, &sharer->provisions->hidden) {
        if (path_within(real, *hidden))
            return STEP_HIDDEN;
    }
    const struct step *step = plan_step_over(sharer->plan, real);
    return step ? step->kind : plan_root(sharer->plan);
}

static const struct provided_file *provided_at(const struct sharer *sharer, const char *real)
{
    for (size_t i = sharer->provisions->file_count; i-- > 0;) {
        const struct provided_file *file = &sharer->provisions->files[i];
        if (!file->is_system && streq(file->path, real))
            return file;
    }
    return NULL;
}

static int add_staged(struct sharer *sharer, const char *path, const struct store *store,
                      size_t tree)
{
    autofree char *links = xasprintf("%s/%zu", sharer->shares->scratch, sharer->shares->count);
    if (mkdir(links, 0700) < 0)
        return fail_errno(sharer->err, "cannot fill %s", sharer->shares->scratch);
    char *options =
        overlay_options_elsewhere(store->path, tree, store->trees.items[tree], links, sharer->err);
    if (!options)
        return -1;
    add_share(sharer, SHARE_STAGED, path, options, true)->staged = store->trees.items[tree];
    return 0;
}

static int add_writable(struct sharer *sharer, const char *path, const char *real, bool directory)
{
    const struct store *store = sharer->staged_grants;
    for (size_t i = 0; store && i < store->trees.count; i++) {
        if (streq(path, store->trees.items[i]))
            return add_staged(sharer, path, store, i);
        if (path_within(real, store->trees.items[i]))
            return fail(sharer->err, "a container cannot stage %s, which is mounted apart from %s",
                        path, store->trees.items[i]);
    }
    /* The guard judges by path, and would take a second mount for another place. */
    add_share(sharer, streq(path, real) ? SHARE_WRITABLE : SHARE_READ_ONLY, path, xstrdup(real),
              directory);
    return 0;
}

/* Shows at `path` an area that bawn's state holds. */
static int add_stored(struct sharer *sharer, const char *path, const struct area *area)
{
    const struct store *staged = sharer->staged_home;
    bool writable = area->kind != AREA_COPY && streq(path, area->path);
    if (!writable || !staged || !path_within(area->source, staged->trees.items[0])) {
        add_share(sharer, writable ? SHARE_WRITABLE : SHARE_READ_ONLY, path, xstrdup(area->source),
                  area->is_directory);
        return 0;
    }
    if (area->kind == AREA_HOME)
        return add_staged(sharer, path, staged, 0);
    /* An engine mounts a stage only whole, so a part that the home does not show starts empty. */
    autofree char *parent = path_parent(path);
    if (!layout_find(&sharer->policy->layout, parent)->source)
        add_share(sharer, SHARE_PRIVATE, path, NULL, true);
    return 0;
}

/* Shows at `path` what the plan has at `real`. */
static int place(struct sharer *sharer, const char *path, const char *real)
{
    enum step_kind kind = kind_at(sharer, real);
    const struct provided_file *file = provided_at(sharer, real);
    struct stat status;
    if (set_has(sharer->taken, path) || kind == STEP_PRIVATE || kind == STEP_LINK ||
        kind == STEP_ABSENT)
        return 0;
    const struct area *area = layout_find(&sharer->policy->layout, real);
    if (area->source && kind != STEP_HIDDEN && !file)
        return streq(area->path, real) ? add_stored(sharer, path, area) : 0;
    if (kind == STEP_OWN && !file)
        return 0;
    if (kind == STEP_HIDDEN || file)
        array_add(sharer->shares->hidden, sharer->shares->hidden_count,
                  (struct hidden_path){xstrdup(real), identity_of(real)});
    if (stat(real, &status) < 0)
        return 0;
    bool directory = S_ISDIR(status.st_mode);
    if (kind == STEP_HIDDEN || file)
        return add_stand_in(sharer, path, directory, file && !directory ? &file->content : NULL);
    if (kind == STEP_WRITABLE)
        return add_writable(sharer, path, real, directory);
    add_share(sharer, SHARE_READ_ONLY, path, xstrdup(real), directory);
    return 0;
}

static bool is_visible(const struct sharer *sharer, const char *real)
{
    enum step_kind kind = kind_at(sharer, real);
    return kind == STEP_READ_ONLY || kind == STEP_WRITABLE || kind == STEP_OWN;
}

static bool is_engines(const char *path)
{
    return streq(path, "/") || path_within(path, "/sys") || plan_replaces(path);
}

/* Shows a host path and what is beneath it. A link, such as /bin, becomes a second mount. */
static int show(struct sharer *sharer, const char *path)
{
    autofree char *real = real_path(path);
    if (is_engines(path) || is_engines(real) ||
        (!is_visible(sharer, real) && !sharer->plan->root_closed))
        return 0;
    if (place(sharer, path, real) < 0)
        return -1;
    for_each_string (change, &sharer->changes) {
        const char *below = path_below(*change, real);
        if (!below || !*below)
            continue;
        autofree char *parent = path_parent(*change);
        autofree char *inside = path_join(path, below);
        bool needed = is_visible(sharer, parent) || is_visible(sharer, *change) ||
                      provided_at(sharer, *change);
        if (needed && place(sharer, inside, *change) < 0)
            return -1;
    }
    return 0;
}

/* A path in a directory that is shown already is reached through that, links and all. */
static int show_unless_shown(struct sharer *sharer, const char *path)
{
    autofree char *real = real_path(path);
    for (size_t i = 0; i < sharer->shares->count; i++) {
        const struct share *share = &sharer->shares->list[i];
        if (share->kind != SHARE_PRIVATE && path_within(path, share->path))
            return streq(path, real) ? 0 : show_unless_shown(sharer, real);
    }
    return show(sharer, path);
}

/* Not every engine makes the mounts beneath a read-only one read-only, so each is named. */
static void list_changes(struct sharer *sharer)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *entry; table && (entry = getmntent(table));) {
        enum step_kind kind = kind_at(sharer, entry->mnt_dir);
        if (kind == STEP_READ_ONLY || (kind == STEP_WRITABLE && !sharer->staged_grants))
            strv_add(&sharer->changes, entry->mnt_dir);
    }
    if (table)
        (void)endmntent(table);
    for (size_t i = 0; i < sharer->plan->count; i++)
        strv_add(&sharer->changes, sharer->plan->steps[i].path);
    for (size_t i = 0; i < sharer->provisions->file_count; i++) {
        if (!sharer->provisions->files[i].is_system)
            strv_add(&sharer->changes, sharer->provisions->files[i].path);
    }
    strv_extend(&sharer->changes, sharer->plan->absent.items);
    strv_extend(&sharer->changes, sharer->provisions->hidden.items);
    if (sharer->staged_grants)
        strv_extend(&sharer->changes, sharer->staged_grants->trees.items);
    strv_sort_unique(&sharer->changes);
}

/* A tool in PREFIX/bin keeps its other files in PREFIX. */
static void list_tools(const char *home, const struct strv *environment, struct strv *wanted)
{
    autostrv struct strv directories = {0};
    const char *search = environment_value(environment, "PATH");
    strv_split(&directories, search ? search : "", ":");
    for_each_string (directory, &directories) {
        if (**directory != '/')
            continue;
        path_clean(*directory);
        autofree char *prefix = path_parent(*directory);
        bool alone = streq(prefix, "/") || (home && path_within(home, prefix));
        strv_add(wanted, alone ? *directory : prefix);
    }
    if (home) {
        strv_add_owned(wanted, path_join(home, ".gitconfig"));
        strv_add_owned(wanted, path_join(home, ".config/git"));
    }
}

/* What a container is shown beside its write grants, unless it is hidden. `environment` is the
 * command's. Each directory comes before what is beneath it. */
static void list_wanted(const struct policy *policy, const struct strv *environment,
                        struct strv *wanted)
{
    if (!policy_get(policy, KEY_IMAGE)) {
        strv_extend(wanted, (char *const *)system_directories);
        list_tools(policy->home, environment, wanted);
    }
    strv_add(wanted, policy_place(policy));
    strv_add(wanted, policy->start);
    static const enum key naming[] = {KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    for_each_in (key, naming) {
        for_each_rule (rule, policy, *key) {
            if (rule->text[0] == '/')
                strv_add_owned(wanted, rule->glob ? rule_base(rule) : xstrdup(rule->text));
        }
    }
    strv_sort_unique(wanted);
}

static int show_all(struct sharer *sharer)
{
    autostrv struct strv wanted = {0};
    list_changes(sharer);
    if (!sharer->plan->root_closed)
        list_wanted(sharer->policy, &sharer->provisions->environment, &wanted);
    for (size_t i = 0; i < sharer->plan->count; i++) {
        const struct step *step = &sharer->plan->steps[i];
        bool is_area = streq(layout_find(&sharer->policy->layout, step->path)->path, step->path);
        if (step->kind == STEP_PRIVATE)
            add_share(sharer, SHARE_PRIVATE, step->path, NULL, true);
        else if ((is_area || step->kind == STEP_WRITABLE || step->kind == STEP_LINK) &&
                 show(sharer, step->path) < 0)
            return -1;
    }
    for_each_string (path, &wanted) {
        if (show_unless_shown(sharer, *path) < 0)
            return -1;
    }
    return 0;
}

/* An image has accounts and a name service of its own. */
static int provide(struct sharer *sharer, const struct provided_file *file)
{
    const char *own = path_below(file->path, PROVIDED_DIR);
    if (own) {
        autofree char *name = path_join(SCRATCH_PROVIDED, own);
        return store_file(sharer, name, &file->content) < 0
                   ? fail_errno(sharer->err, "cannot provide %s", file->path)
                   : 0;
    }
    bool for_names = streq_any(file->path, "/etc/resolv.conf", "/etc/hosts");
    bool is_images = file->is_system && policy_get(sharer->policy, KEY_IMAGE);
    bool wanted = for_names || (access(file->path, F_OK) == 0 && !is_images);
    if (!wanted || set_has(sharer->taken, file->path))
        return 0;
    return add_stand_in(sharer, file->path, false, &file->content);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct share *)left)->path, ((const struct share *)right)->path);
}

/* The engine cannot make a mount point in a read-only directory, and what a rootless one makes in
 * the root belongs to a user whose files bawn cannot remove. */
static int make_points(const struct sharer *sharer)
{
    const struct shares *shares = sharer->shares;
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->list[i];
        const struct share *around = NULL;
        for (size_t j = i; j-- > 0 && !around;)
            around = path_within(share->path, shares->list[j].path) ? &shares->list[j] : NULL;
        /* podman gives a volume to the owner of that place in the root, also a covered one. */
        if (share->kind == SHARE_STAGED && around && around->kind != SHARE_EMPTY)
            around = NULL;
        if (around && around->kind != SHARE_EMPTY)
            continue;
        autofree char *point = path_join(around ? path_name(around->source) : SCRATCH_ROOT,
                                         path_below(share->path, around ? around->path : "/"));
        /* runc gives a tmpfs the mode of the directory beneath it. */
        if (tree_make_point(sharer->directory, point, share->is_directory) < 0 ||
            (share->kind == SHARE_PRIVATE && fchmodat(sharer->directory, point, 01777, 0) < 0))
            return fail_errno(sharer->err, "cannot make a place for %s", share->path);
    }
    return 0;
}

/* Engines change bytes that are not UTF-8, and CR LF. A mount would land beside the path that it is
 * meant to hide. */
static int check_spelling(const char *path, struct error *err)
{
    autojson json_t *text = json_string(path);
    if (text && !strstr(path, "\r\n"))
        return 0;
    error_set(err, 0, "a container engine cannot be given the path %s", path);
    return fail_with_fix(err, "rename it to UTF-8 with no carriage return, or use no engine");
}

static int fill(struct sharer *sharer)
{
    static const char *const directories[] = {SCRATCH_PROVIDED, SCRATCH_ROOT "/proc",
                                              SCRATCH_ROOT "/sys", SCRATCH_ROOT "/dev",
                                              SCRATCH_ROOT "/run"};
    for_each_in (directory, directories) {
        if (tree_make_point(sharer->directory, *directory, true) < 0)
            return fail_errno(sharer->err, "cannot fill %s", sharer->shares->scratch);
    }
    if (show_all(sharer) < 0)
        return -1;
    for (size_t i = 0; i < sharer->provisions->file_count; i++) {
        if (provide(sharer, &sharer->provisions->files[i]) < 0)
            return -1;
    }
    add_share(sharer, SHARE_READ_ONLY, PROVIDED_DIR,
              path_join(sharer->shares->scratch, SCRATCH_PROVIDED), true);
    for (size_t i = 0; i < sharer->shares->count; i++) {
        const struct share *share = &sharer->shares->list[i];
        if (check_spelling(share->path, sharer->err) < 0 ||
            (share->source && check_spelling(share->source, sharer->err) < 0))
            return -1;
    }
    qsort(sharer->shares->list, sharer->shares->count, sizeof(struct share), by_path);
    return make_points(sharer);
}

int shares_make(const struct launch *launch, const struct provisions *provisions,
                struct shares *shares, struct error *err)
{
    if ((launch->stage && !stage_store(launch->stage)) ||
        (launch->home_stage && !stage_store(launch->home_stage))) {
        error_set(err, 0, "a container needs its stage on disk, and bawn's state cannot hold one");
        return fail_with_fix(err, "set XDG_STATE_HOME to a directory on ext4, XFS or Btrfs");
    }
    autoclose int directory = open(shares->scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    autojson json_t *taken = json_object();
    struct sharer sharer = {.policy = launch->policy,
                            .provisions = provisions,
                            .staged_grants = stage_store(launch->stage),
                            .staged_home = stage_store(launch->home_stage),
                            .plan = launch->plan,
                            .directory = directory,
                            .taken = taken,
                            .shares = shares,
                            .err = err};
    int result = fill(&sharer);
    strv_free(&sharer.changes);
    return result;
}

int shares_check_hidden(struct shares *shares, struct error *err)
{
    for (size_t i = 0; i < shares->hidden_count; i++) {
        struct hidden_path *hidden = &shares->hidden[i];
        uint64_t identity = identity_of(hidden->path);
        if (identity != 0 && identity != hidden->identity) {
            error_set(err, 0,
                      "the hidden %s was created or replaced outside, and a container "
                      "cannot hide it again, so the run was ended",
                      hidden->path);
            return fail_with_fix(err, "start the command again");
        }
        hidden->identity = identity;
    }
    return 0;
}
