#include "host/home/mount_points.h"

#include "host/settings/loader.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>

#define RECORD "points"

enum {
    MOST_RECORD_BYTES = 64 << 20,
    MOST_TRIES = 3,
};

struct point {
    char *name; /* relative to the store */
    mode_t type;
    const char *link_text;
};

struct maker {
    struct policy *policy;
    int store;
    struct point *points;
    size_t count;
    json_t *needed;  /* the points' names, and the directories above them */
    struct buf made; /* for the record */
};

static int open_beneath(int store, const char *relative, int flags)
{
    return open_without_links(store, relative, flags | O_PATH | O_NOFOLLOW, RESOLVE_BENEATH);
}

int mount_points_open(int store, const char *relative)
{
    return open_beneath(store, relative, O_DIRECTORY);
}

static void want(struct maker *maker, const char *stored, mode_t type, const char *link_text)
{
    const char *name = path_below(stored, maker->policy->layout.store);
    if (set_has(maker->needed, name) && S_ISDIR(type))
        return;
    array_add(maker->points, maker->count, (struct point){xstrdup(name), type, link_text});
    autofree char *above = xstrdup(name);
    for (char *end = strchr(above, '\0'); end; end = strrchr(above, '/')) {
        *end = '\0';
        set_add(maker->needed, above);
    }
}

static void list_points(struct maker *maker)
{
    const struct layout *layout = &maker->policy->layout;
    for_each_area (area, layout) {
        if (area->kind == AREA_OWN || area->kind == AREA_CACHE)
            want(maker, area->source, S_IFDIR, NULL);
        autofree char *parent = path_parent(area->path);
        autofree char *holder = layout_stored_path(layout, parent);
        if (!holder || (area->kind == AREA_COPY && !area->source))
            continue;
        autofree char *point = path_join(holder, path_name(area->path));
        const char *real = area->source ? area->source : area->path;
        /* Where nothing can be mounted, a link leads the kernel to the program that $HOME names. */
        bool as_link = policy_runs_on(maker->policy, "landlock") && !streq(real, point) &&
                       (area->kind == AREA_HOST || area->source);
        if (area->kind == AREA_LINK || as_link)
            want(maker, point, S_IFLNK, real);
        else
            want(maker, point, area->is_directory ? S_IFDIR : S_IFREG, NULL);
    }
    /* A grant that is not there yet finds the directory that the host has for it. */
    for_each_rule (grant, maker->policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(grant);
        struct stat status;
        autofree char *directory =
            layout_keeps(layout, base) ? nearest_directory(base, &status) : NULL;
        autofree char *stored = directory ? layout_stored_path(layout, directory) : NULL;
        if (stored)
            want(maker, stored, S_IFDIR, NULL);
    }
}

/* Only what is still as bawn made it goes: an empty directory, an empty file or a link. */
static void remove_point(int store, const char *name)
{
    const char *slash = strrchr(name, '/');
    autofree char *above = slash ? xstrndup(name, (size_t)(slash - name)) : NULL;
    autoclose int parent = above ? mount_points_open(store, above) : -1;
    struct stat status;
    if (parent < 0 || fstatat(parent, slash + 1, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        (void)unlinkat(parent, slash + 1, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
}

static void write_record(int store, const struct buf *names, int flags)
{
    autoclose int fd = openat(store, RECORD, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    (void)!write_all(fd, names->data, names->len);
}

/* Removes the recorded points that are not needed, and what is in the place of a link. */
static void remove_stale(const struct maker *maker)
{
    autobuf struct buf record = {0};
    autobuf struct buf rest = {0};
    autostrv struct strv stale = {0};
    if (read_file(maker->store, RECORD, MOST_RECORD_BYTES, &record, &(struct error){0}) < 0)
        buf_free(&record);
    for (size_t at = 0; at < record.len; at += strlen(record.data + at) + 1) {
        const char *name = record.data + at;
        if (set_has(maker->needed, name))
            buf_add(&rest, name, strlen(name) + 1);
        else
            strv_add(&stale, name);
    }
    for (size_t i = 0; i < maker->count; i++) {
        const struct point *point = &maker->points[i];
        autoclose int fd = point->link_text ? open_beneath(maker->store, point->name, 0) : -1;
        if (fd >= 0 && readlinkat(fd, "", &(char){0}, 1) < 0)
            remove_point(maker->store, point->name);
    }
    strv_sort_unique(&stale);
    for (size_t i = stale.count; i-- > 0;)
        remove_point(maker->store, stale.items[i]);
    if (stale.count > 0)
        write_record(maker->store, &rest, O_TRUNC);
}

/* Whether the object that `fd` is open on can serve as the point. */
static bool fits(int fd, mode_t type, const char *link_text)
{
    char text[PATH_MAX] = "";
    struct stat status;
    if (link_text)
        return readlinkat(fd, "", text, sizeof text - 1) > 0 && streq(text, link_text);
    if (fstat(fd, &status) < 0 || (status.st_mode & S_IFMT) != type)
        return false;
    return !S_ISDIR(type) || (status.st_mode & S_IRWXU) == S_IRWXU ||
           chmod(fd_path(fd).text, (status.st_mode & 07777) | S_IRWXU) == 0;
}

static int create(int parent, const char *name, mode_t type, const char *link_text)
{
    if (link_text)
        return symlinkat(link_text, parent, name);
    return S_ISDIR(type) ? mkdirat(parent, name, 0700) : mknodat(parent, name, S_IFREG | 0600, 0);
}

/* A link holds nothing, and is most often bawn's own from before the host's changed. */
static void move_aside(struct maker *maker, int parent, const char *name, const char *whole)
{
    if (readlinkat(parent, name, &(char){0}, 1) > 0) {
        (void)unlinkat(parent, name, 0);
        return;
    }
    autofree char *aside = xasprintf("%.200s.moved-%jd-%d", name, (intmax_t)time(NULL), getpid());
    if (renameat(parent, name, parent, aside) == 0)
        add_note(&maker->policy->warnings, "%s/%s was in the way of a mount, and is now %s",
                 maker->policy->layout.store, whole, aside);
}

/* Makes the last component of `whole` in `parent`, and opens it. */
static int make_name(struct maker *maker, int parent, const char *whole, mode_t type,
                     const char *link_text)
{
    const char *name = path_name(whole);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        autoclose int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && fits(fd, type, link_text))
            return steal_fd(&fd);
        if (fd >= 0)
            move_aside(maker, parent, name, whole);
        if (create(parent, name, type, link_text) == 0)
            buf_add(&maker->made, whole, strlen(whole) + 1);
        else if (errno != EEXIST)
            return -1;
    }
    errno = EEXIST;
    return -1;
}

static int make_point(struct maker *maker, const struct point *point)
{
    bool directory = S_ISDIR(point->type);
    autoclose int at = open_beneath(maker->store, point->name, directory ? O_DIRECTORY : 0);
    if (at >= 0 && (directory || fits(at, point->type, point->link_text)))
        return 0;
    /* It may be a mount point of a run that overlaps. The guard needs no link to find its way. */
    if (at >= 0 && point->link_text && policy_runs_on(maker->policy, "landlock") &&
        readlinkat(at, "", &(char){0}, 1) < 0)
        return 0;
    close_fd(&at);
    for (const char *end = point->name; *end;) {
        end = strchrnul(end + 1, '/');
        autofree char *whole = xstrndup(point->name, (size_t)(end - point->name));
        autoclose int parent = steal_fd(&at);
        at = make_name(maker, parent < 0 ? maker->store : parent, whole,
                       *end ? S_IFDIR : point->type, *end ? NULL : point->link_text);
        if (at < 0)
            return -1;
    }
    return 0;
}

int mount_points_make(struct policy *policy, int store, struct error *err)
{
    autojson json_t *needed = json_object();
    struct maker maker = {.policy = policy, .store = store, .needed = needed};
    list_points(&maker);
    /* Removing a point would detach what an overlapping run has mounted on it. Where the filesystem
     * has no locks, nothing is removed. */
    if (flock(store, LOCK_EX | LOCK_NB) == 0)
        remove_stale(&maker);
    (void)TEMP_FAILURE_RETRY(flock(store, LOCK_SH));
    int result = 0;
    for (size_t i = 0; i < maker.count; i++) {
        if (result == 0 && make_point(&maker, &maker.points[i]) < 0) {
            error_set(err, errno, "cannot make %s in %s", maker.points[i].name,
                      policy->layout.store);
            result = fail_with_fix(err, "free some space there, or remove that directory");
        }
        free(maker.points[i].name);
    }
    if (maker.made.len > 0)
        write_record(store, &maker.made, O_APPEND);
    free(maker.points);
    buf_free(&maker.made);
    return result;
}
