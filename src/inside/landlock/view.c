#include "inside/landlock/view.h"

#include "inside/landlock/caches.h"
#include "inside/preload/real_path.h"
#include "lib/base/io.h"
#include "lib/base/lock.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/secret_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

enum entry_kind {
    ENTRY_HOST,
    ENTRY_LINK,
    ENTRY_MOVED,  /* the workspace's home, a part of it, or a private directory */
    ENTRY_EMPTY,  /* a directory with nothing but the ways to deeper entries */
    ENTRY_HIDDEN, /* an empty directory or an unreadable file, while the host has either */
    ENTRY_COPY,
};

struct entry {
    enum entry_kind kind;
    char *path;
    char *real;
    unsigned mount;
    bool writable;
    bool is_directory;
    bool closed;   /* a hidden directory that cannot be listed */
    bool unlisted; /* no directory shows it, and it keeps no name from being moved */
    bool tells_reads;
    bool is_cache;
    bool follows_host; /* a copy that is absent while the host's file is */
};

struct view {
    pthread_mutex_t lock;
    const char *scratch;
    char *stand_ins;       /* their root. Drafts are beside it */
    struct entry *entries; /* in the order of strcasecmp() */
    size_t count;
    struct move {
        const char *real;
        const char *path;
    } * moves; /* of each ENTRY_MOVED */
    size_t move_count;
    unsigned mounts;
    json_t *furnished; /* the directories that have been given their entries' names */
    struct caches caches;
};

/* Case is ignored, since on some filesystems a hidden file has every spelling. */
static size_t first_from(const struct view *view, const char *path)
{
    size_t first = 0;
    for (size_t end = view->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (strcasecmp(view->entries[middle].path, path) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static struct entry *entry_at(const struct view *view, const char *path)
{
    struct entry *hiding = NULL;
    for (struct entry *entry = view->entries + first_from(view, path);
         entry < view->entries + view->count && strcasecmp(entry->path, path) == 0; entry++) {
        if (streq(entry->path, path))
            return entry;
        if (entry->kind == ENTRY_HIDDEN || entry->kind == ENTRY_COPY)
            hiding = entry;
    }
    return hiding;
}

/* The root has an entry. */
static const struct entry *entry_over(const struct view *view, const char *path)
{
    autofree char *above = xstrdup(path);
    for (;;) {
        const struct entry *entry = entry_at(view, above);
        if (entry)
            return entry;
        char *slash = strrchr(above, '/');
        slash[slash == above] = '\0';
    }
}

/* The entries beneath a directory follow each other. Start with NULL. */
static const struct entry *next_below(const struct view *view, const char *directory,
                                      const struct entry *last)
{
    autofree char *start = path_join(directory, ".");
    start[strlen(start) - 1] = '\0';
    for (const struct entry *entry = last ? last + 1 : view->entries + first_from(view, start);
         entry < view->entries + view->count && strncasecmp(entry->path, start, strlen(start)) == 0;
         entry++) {
        if (starts_with(entry->path, start) && entry->path[1])
            return entry;
    }
    return NULL;
}

static struct entry *put(struct view *view, const char *path, struct entry entry)
{
    entry.path = xstrdup(path);
    if (!entry.real)
        entry.real = entry.kind <= ENTRY_LINK
                         ? xstrdup(path)
                         : xasprintf("%s%s", view->stand_ins, path + streq(path, "/"));
    entry.mount = ++view->mounts;
    struct entry *slot = entry_at(view, path);
    if (slot && streq(slot->path, path)) {
        entry.mount = slot->mount; /* its strings stay, since `moves` may have them */
    } else {
        size_t at = first_from(view, path);
        view->entries = array_grow(view->entries, view->count, sizeof entry);
        slot = &view->entries[at];
        memmove(slot + 1, slot, (view->count++ - at) * sizeof entry);
    }
    *slot = entry;
    if (entry.kind == ENTRY_MOVED)
        (void)array_add(view->moves, view->move_count, (struct move){entry.real, entry.path});
    return slot;
}

static char *below(const char *directory, const char *rest)
{
    return *rest ? path_join(directory, rest) : xstrdup(directory);
}

/* The moves are final once the view is made, so this needs no lock. */
char *view_path_of(struct view *view, const char *path)
{
    struct move best = {view->stand_ins, "/"};
    const char *rest = path_below(path, best.real);
    for (const struct move *move = view->moves; move < view->moves + view->move_count; move++) {
        const char *its_rest = path_below(path, move->real);
        if (its_rest && (!rest || its_rest > rest)) {
            best = *move;
            rest = its_rest;
        }
    }
    return rest ? below(best.path, rest) : xstrdup(path);
}

/* The command writes in some of these directories, so no link is followed. */
static void make_name(const char *real, mode_t mode, const char *link_text)
{
    autofree char *above = path_parent(real);
    autoclose int parent = open_without_links(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    if (parent < 0 && errno == ENOENT) {
        make_name(above, S_IFDIR | S_IRWXU, NULL);
        parent = open_without_links(AT_FDCWD, above, O_PATH | O_DIRECTORY, 0);
    }
    if (link_text)
        (void)!symlinkat(link_text, parent, path_name(real));
    else if (S_ISDIR(mode))
        (void)mkdirat(parent, path_name(real), mode & ALLPERMS);
    else
        (void)mknodat(parent, path_name(real), mode, 0);
}

/* Gives a directory that is not the host's a name for each way to a deeper entry. */
static void furnish(struct view *view, const char *path, const char *real)
{
    if (!set_add(view->furnished, path))
        return;
    make_name(real, S_IFDIR | S_IRWXU, NULL);
    autofree char *last = NULL;
    for (const struct entry *entry = NULL; (entry = next_below(view, path, entry));) {
        const char *rest = path_below(entry->path, path);
        char *name = xasprintf("%s/%.*s", real, (int)strcspn(rest, "/"), rest);
        char text[PATH_MAX] = "";
        bool direct = !strchr(rest, '/');
        if (!entry->unlisted && !(direct && entry->kind == ENTRY_COPY) &&
            !(last && streq(name, last))) {
            bool is_link = direct && entry->kind == ENTRY_LINK &&
                           readlink(entry->path, text, sizeof text - 1) > 0;
            make_name(name, !direct || entry->is_directory ? S_IFDIR | S_IRWXU : S_IFREG,
                      is_link ? text : NULL);
        }
        free(last);
        last = name;
    }
}

/* Returns whether the host has something there. */
static bool follow_host(const struct entry *entry)
{
    struct stat status;
    if (lstat(entry->path, &status) < 0 && errno == ENOENT)
        return false;
    if (entry->kind == ENTRY_HIDDEN && access(entry->real, F_OK) < 0) {
        bool is_directory = access(entry->path, F_OK) == 0 && S_ISDIR(status.st_mode);
        make_name(entry->real, is_directory ? S_IFDIR | (entry->closed ? 0 : S_IRWXU) : S_IFREG,
                  NULL);
    }
    return true;
}

void view_locate(struct view *view, const char *path, struct view_spot *spot)
{
    view_spot_free(spot);
    spot->path = view_path_of(view, path);
    hold_lock(&view->lock);
    const struct entry *entry = entry_over(view, spot->path);
    const char *rest = spot->path + strlen(entry->path);
    rest += *rest == '/';
    bool present = !(entry->kind == ENTRY_HIDDEN || entry->follows_host) || follow_host(entry);
    spot->real = present ? below(entry->real, rest) : xasprintf("%s/.absent", view->scratch);
    if (entry->is_cache)
        caches_fill_way(&view->caches, entry->path, entry->real, rest);
    spot->mount = entry->mount;
    spot->is_cache = entry->is_cache;
    spot->writable = entry->writable;
    spot->is_stand_in = entry->kind >= ENTRY_EMPTY;
    spot->tells_reads = entry->tells_reads;
    spot->is_point = !*rest && present;
    const struct entry *deeper = next_below(view, spot->path, NULL);
    if (entry->kind >= ENTRY_MOVED && present && (deeper || (!*rest && entry->kind == ENTRY_EMPTY)))
        furnish(view, spot->path, spot->real);
    while (deeper && deeper->unlisted)
        deeper = next_below(view, spot->path, deeper);
    spot->holds_points = deeper != NULL;
}

void view_spot_free(struct view_spot *spot)
{
    free(spot->path);
    free(spot->real);
    *spot = (struct view_spot){0};
}

void view_list_runnable(struct view *view, struct strv *paths)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        bool is_device = path_within(entry->path, "/dev") && !path_within(entry->path, "/dev/shm");
        if (entry->kind == ENTRY_MOVED || (entry->kind == ENTRY_HOST && !is_device))
            strv_add(paths, entry->real);
    }
}

static void add_tree(struct view *view, const char *path, char mark, struct buf *trees)
{
    autofree char *above = path_parent(path);
    if (mark != TREE_OTHER || entry_over(view, above)->kind == ENTRY_HOST) {
        buf_add_char(trees, mark);
        buf_add_text(trees, streq(path, "/") ? "" : path);
        buf_add_char(trees, '\0');
    }
}

void view_list_host_trees(struct view *view, struct buf *trees)
{
    hold_lock(&view->lock);
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        bool is_hosts = entry->kind <= ENTRY_LINK && !path_within(entry->path, "/proc") &&
                        !path_within(entry->path, "/dev");
        char mark = entry->writable ? TREE_WRITABLE : TREE_READ_ONLY;
        add_tree(view, entry->path, is_hosts ? mark : TREE_OTHER, trees);
    }
    /* These fill as they are looked at. */
    for (const struct move *move = view->moves; move < view->moves + view->move_count; move++)
        add_tree(view, move->real, TREE_OTHER, trees);
    add_tree(view, view->stand_ins, TREE_OTHER, trees);
}

/* `content` is NULL to hide the path. */
static int cover(struct view *view, const char *named, const char *content, size_t len,
                 struct error *err)
{
    hold_lock(&view->lock);
    const struct entry *around = entry_over(view, named);
    autofree char *path = around->kind <= ENTRY_LINK ? real_path(named) : xstrdup(named);
    around = entry_over(view, path);
    struct entry entry = {
        content ? ENTRY_COPY : ENTRY_HIDDEN,
        .follows_host = (around->kind == ENTRY_HOST && around->writable) || around->follows_host ||
                        (around->kind == ENTRY_HIDDEN && streq(around->path, path)),
        .tells_reads =
            content && secret_file_kind(path) != SECRET_FILE_NONE && secret_file_note(content)};
    const char *real = put(view, path, entry)->real;
    (void)json_object_clear(view->furnished);
    if (!content)
        return unlink(real) < 0 && errno != ENOENT && errno != EISDIR
                   ? fail_errno(err, "cannot hide %s", path)
                   : 0;
    /* A reader has the old content or the new. Nothing here must survive a power cut. */
    autofree char *draft = xasprintf("%s.draft", view->stand_ins);
    autofree char *above = path_parent(real);
    make_name(above, S_IFDIR | S_IRWXU, NULL);
    autoclose int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || write_all(fd, content, len) < 0 || rename(draft, real) < 0)
        return fail_errno(err, "cannot provide %s", path);
    return 0;
}

int view_cover(struct view *view, const struct msg *msg, struct error *err)
{
    const char *path = buf_text(&msg->body);
    size_t skip = strlen(path) + 1;
    if (path[0] != '/' || (msg->type == MSG_PROVIDE_FILE && skip > msg->body.len))
        return fail(err, "a provided file has no path or no content");
    if (msg->type == MSG_PROVIDE_HIDE)
        return cover(view, path, NULL, 0, err);
    return cover(view, path, path + skip, msg->body.len - skip, err);
}

static void put_step(struct view *view, const struct step *step)
{
    struct entry entry = {
        .is_directory = step->is_directory, .closed = step->closed, .is_cache = step->is_cache};
    if (step->kind == STEP_LINK) {
        entry.kind = ENTRY_LINK;
    } else if (step->kind == STEP_HIDDEN) {
        entry.kind = ENTRY_HIDDEN;
    } else if (step->kind == STEP_PRIVATE || step->source) {
        entry.kind = ENTRY_MOVED;
        entry.real =
            step->source ? xstrdup(step->source) : xasprintf("%s%s", view->scratch, step->path);
    }
    if (step->kind == STEP_PRIVATE)
        make_name(entry.real, S_IFDIR | S_IRWXU, NULL);
    entry.writable =
        step->kind == STEP_WRITABLE || step->kind == STEP_OWN || step->kind == STEP_PRIVATE;
    (void)put(view, step->path, entry);
}

void view_add(struct view *view, const struct plan *plan)
{
    hold_lock(&view->lock);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        struct entry *entry = entry_at(view, step->path);
        if (step->kind != STEP_UNCOVERED) {
            put_step(view, step);
        } else if (entry && entry->kind >= ENTRY_HIDDEN) {
            free(entry->path);
            free(entry->real);
            memmove(entry, entry + 1,
                    (size_t)(view->entries + --view->count - entry) * sizeof *entry);
        }
    }
    for_each_string (path, &plan->absent)
        (void)put(view, *path, (struct entry){ENTRY_HIDDEN, .unlisted = true});
    (void)json_object_clear(view->furnished);
}

static void put_devices(struct view *view, const struct plan *plan)
{
    static const char *const links[] = {"/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"};
    (void)put(view, "/proc", (struct entry){ENTRY_HOST, .is_directory = true});
    (void)put(view, "/dev", (struct entry){ENTRY_EMPTY, .is_directory = true});
    (void)put(view, "/dev/pts", (struct entry){ENTRY_HOST, .is_directory = true});
    (void)put(view, "/dev/ptmx", (struct entry){.kind = ENTRY_HOST});
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        (void)put(view, links[i], (struct entry){.kind = ENTRY_LINK});
    for_each_string (device, &plan->devices) {
        struct stat status;
        autofree char *real = real_path(*device);
        if (!starts_with(real, "/dev/") || stat(real, &status) < 0)
            continue;
        (void)put(view, *device, (struct entry){.kind = ENTRY_LINK});
        (void)put(view, real, (struct entry){ENTRY_HOST, .is_directory = S_ISDIR(status.st_mode)});
    }
}

/* $HOME and $TMPDIR are real paths, and programs look at each directory on the way. */
static void put_way(struct view *view, const char *directory)
{
    if (entry_over(view, directory)->kind > ENTRY_LINK)
        (void)put(view, directory, (struct entry){ENTRY_EMPTY, .unlisted = true});
}

struct view *view_new(const struct plan *plan, struct error *err)
{
    struct view *view = xmalloc(sizeof *view);
    *view = (struct view){
        PTHREAD_MUTEX_INITIALIZER, plan->scratch, path_join(plan->stand_ins, "root"),
        .furnished = json_object(),
        .caches = {xasprintf("%s/brought", plan->cache_store ?: plan->scratch), json_object()}};
    (void)put(view, "/",
              (struct entry){plan->root_closed ? ENTRY_EMPTY : ENTRY_HOST,
                             .writable = plan->root_writable});
    put_devices(view, plan);
    view_add(view, plan);
    put_way(view, plan->scratch);
    put_way(view, plan->stand_ins);
    if (plan->cache_store)
        put_way(view, plan->cache_store);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        autofree char *above = step->is_cache ? path_parent(step->source) : NULL;
        autofree char *meant = above ? view_path_of(view, above) : NULL;
        if (above && streq(meant, above))
            put_way(view, above);
    }
    for (size_t i = 0; i + 1 < plan->files.count; i += 2) {
        const char *text = plan->files.items[i + 1];
        if (cover(view, plan->files.items[i], text, strlen(text), err) < 0)
            return NULL;
    }
    return view;
}
