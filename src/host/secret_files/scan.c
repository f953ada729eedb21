#include "host/secret_files/scan.h"

#include "host/secret_files/records.h"
#include "host/settings/record.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/secret_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    MOST_DEPTH = 128,
    /* Fewer names than this are listed again faster than the index is written. */
    NAMES_WORTH_KEEPING = 200,
    MOST_HELPERS = 7,
    PATHS_WORTH_A_HELPER = 256,
    BATCH = 32,
    NOT_A_DIRECTORY = 2, /* no stamp is even but 0 */
};

/* The index has a record for each directory, in the order of the walk: its stamp, its path from the
 * root with a NUL, and its listing. A listing is names with a NUL each, and then one more NUL. Each
 * name follows one of these letters. */
enum {
    LISTED_DIRECTORY = 'd',
    LISTED_FILE = 'f',
    LISTED_CONFIG = 'c',
};

struct walker {
    const struct secret_scan *scan;
    int root;
    size_t root_len;
    struct buf path; /* absolute */
    uint64_t names;  /* secret_file_names_digest(), which is part of each stamp in the index */
    struct buf old;
    const char **known; /* the path in each record of `old` */
    uint64_t *stamps;   /* NULL, or theirs as of now */
    size_t known_count;
    size_t expected; /* the one that comes next if nothing has changed */
    json_t *places;  /* of all of them, by path; made at the first surprise */
    struct buf fresh;
    size_t directories;
    size_t names_listed;
};

struct stamp_work {
    int root;
    const char *const *paths;
    uint64_t *stamps;
    size_t count;
    atomic_size_t next;
};

/* `path` is relative to `root`, and its last name is not followed. */
static uint64_t stamp_of_directory(int root, const char *path)
{
    struct stat status;
    return fstatat(root, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)
               ? change_stamp(&status)
               : NOT_A_DIRECTORY;
}

static void *take_batches(void *argument)
{
    struct stamp_work *work = argument;
    for (size_t first; (first = atomic_fetch_add(&work->next, BATCH)) < work->count;) {
        for (size_t i = first; i < first + BATCH && i < work->count; i++)
            work->stamps[i] = stamp_of_directory(work->root, work->paths[i]);
    }
    return NULL;
}

/* Left to itself, the scheduler of a virtual machine queues a new thread behind its maker. */
static size_t start_helpers(struct stamp_work *work, pthread_t *helpers)
{
    cpu_set_t others;
    pthread_attr_t attributes;
    int own = sched_getcpu();
    if (own < 0 || sched_getaffinity(0, sizeof others, &others) < 0 ||
        pthread_attr_init(&attributes) != 0)
        return 0;
    CPU_CLR((size_t)own, &others);
    size_t count = 0;
    if (pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0) {
        while (count < MOST_HELPERS && count < (size_t)CPU_COUNT(&others) &&
               count < work->count / PATHS_WORTH_A_HELPER &&
               pthread_create(&helpers[count], &attributes, take_batches, work) == 0)
            count++;
    }
    (void)pthread_attr_destroy(&attributes);
    return count;
}

/* In a large workspace these are the largest part of a start, so several cores take them. */
static uint64_t *stamps_of_directories(int root, const char *const *paths, size_t count)
{
    struct stamp_work work = {root, paths, xcalloc(count + 1, sizeof(uint64_t)), count, 0};
    pthread_t helpers[MOST_HELPERS];
    size_t started = count < PATHS_WORTH_A_HELPER ? 0 : start_helpers(&work, helpers);
    (void)take_batches(&work);
    while (started > 0)
        (void)pthread_join(helpers[--started], NULL);
    return work.stamps;
}

static size_t listing_length(const char *listing)
{
    const char *at = listing;
    while (*at)
        at += strlen(at) + 1;
    return (size_t)(at - listing) + 1;
}

static const char *listing_of(const char *known)
{
    return strchr(known, '\0') + 1;
}

static void read_index(struct walker *walker, const char *index)
{
    cache_read(index, &walker->old);
    for (size_t at = 0; at < walker->old.len;) {
        const char *known = walker->old.data + at + sizeof(uint64_t);
        array_add(walker->known, walker->known_count, known);
        at = (size_t)(listing_of(known) - walker->old.data) + listing_length(listing_of(known));
    }
    if (!walker->scan->enter)
        walker->stamps = stamps_of_directories(walker->root, walker->known, walker->known_count);
}

/* Its place in `known`, or -1. */
static ssize_t find_record(struct walker *walker, const char *relative)
{
    if (walker->expected >= walker->known_count ||
        !streq(walker->known[walker->expected], relative)) {
        bool is_first = !walker->places;
        walker->places = is_first ? json_object() : walker->places;
        for (size_t i = 0; is_first && i < walker->known_count; i++)
            (void)json_object_set_new_nocheck(walker->places, walker->known[i],
                                              json_integer((json_int_t)i));
        const json_t *place = json_object_get(walker->places, relative);
        if (!place)
            return -1;
        walker->expected = (size_t)json_integer_value(place);
    }
    return (ssize_t)walker->expected++;
}

/* A project's folder may be named like a bare repository. */
static bool is_git_directory(const struct policy *policy, const char *path)
{
    autofree char *head = is_named_as_git_directory(policy, path) ? path_join(path, "HEAD") : NULL;
    return head &&
           (ends_with(path, "/.git") || faccessat(AT_FDCWD, head, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
}

/* These parts of a git directory are large, and their names are those of objects and branches. */
static bool enters(const struct policy *policy, const char *parent, const char *name)
{
    return !secret_file_skips_directory(name) &&
           !(streq_any(name, "objects", "refs", "logs", "lfs", "annex", "rr-cache", "svn") &&
             is_git_directory(policy, parent));
}

/* Asked at each walk, since the tag can go while the directory above stays as it is. */
static bool is_tagged_cache(const char *path)
{
    autofree char *tag = streq(path_name(path), "target") ? path_join(path, "CACHEDIR.TAG") : NULL;
    return tag && access(tag, F_OK) == 0;
}

bool secret_scan_enters(const struct policy *policy, const char *path)
{
    autofree char *parent = path_parent(path);
    return enters(policy, parent, path_name(path)) && !is_tagged_cache(path);
}

bool secret_scan_is_config(const struct policy *policy, const char *path)
{
    if (!secret_file_may_back_up_config(policy, path) ||
        (secret_file_kind(path) != SECRET_FILE_NONE && !ends_with(path, "/.git/config")))
        return false;
    autofree char *directory = path_parent(path);
    return secret_file_is_git_config(policy, path) || is_git_directory(policy, directory);
}

static char letter_for(const struct walker *walker, int fd, const struct dirent *entry)
{
    const struct policy *policy = walker->scan->policy;
    const char *directory = walker->path.data;
    const char *name = entry->d_name;
    struct stat status;
    if (entry->d_type == DT_DIR ||
        (entry->d_type == DT_UNKNOWN && fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode)))
        return !streq_any(name, ".", "..") && enters(policy, directory, name) ? LISTED_DIRECTORY
                                                                              : '\0';
    /* Elsewhere the name alone decides. */
    bool needs_path = strstr(directory, "/.") || starts_with(name, "config");
    autofree char *path = needs_path ? path_join(directory, name) : NULL;
    if (path && secret_scan_is_config(policy, path))
        return LISTED_CONFIG;
    return secret_file_kind(path ?: name) != SECRET_FILE_NONE ? LISTED_FILE : '\0';
}

static bool list_directory(struct walker *walker, const char *relative)
{
    autoclose int fd =
        openat(walker->root, relative, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return false;
    int listed = steal_fd(&fd);
    for (const struct dirent *entry; (entry = readdir(directory)); walker->names_listed++) {
        char letter = letter_for(walker, listed, entry);
        if (letter) {
            buf_add_char(&walker->fresh, letter);
            buf_add(&walker->fresh, entry->d_name, strlen(entry->d_name) + 1);
        }
    }
    buf_add_char(&walker->fresh, '\0');
    (void)closedir(directory);
    return true;
}

/* Adds the record of the directory at walker->path, and returns where its listing starts. One that
 * cannot be listed keeps its last listing, since the command may have closed it. */
static size_t add_record(struct walker *walker, const char *relative, uint64_t stamp,
                         const char *record)
{
    struct buf *fresh = &walker->fresh;
    size_t start = fresh->len;
    buf_add(fresh, &stamp, sizeof stamp);
    buf_add(fresh, relative, strlen(relative) + 1);
    size_t listing = fresh->len;
    bool unchanged =
        record && stamp != 0 && memcmp(record - sizeof stamp, &stamp, sizeof stamp) == 0;
    if (!unchanged && list_directory(walker, relative))
        return listing;
    if (!unchanged)
        memset(fresh->data + start, 0, sizeof stamp);
    const char *known = record ? listing_of(record) : "";
    buf_add(fresh, known, listing_length(known));
    return listing;
}

static void walk(struct walker *walker, int depth)
{
    const struct secret_scan *scan = walker->scan;
    size_t len = walker->path.len;
    const char *relative = depth == 0 ? "." : walker->path.data + walker->root_len + 1;
    if (++walker->directories > MOST_SCANNED_DIRECTORIES || depth > MOST_DEPTH ||
        (depth > 0 &&
         (is_tagged_cache(walker->path.data) || streq(walker->path.data, scan->policy->workspace))))
        return;
    if (scan->enter)
        scan->enter(scan->owner, walker->path.data);
    ssize_t place = find_record(walker, relative);
    uint64_t stamp = place >= 0 && walker->stamps ? walker->stamps[place]
                                                  : stamp_of_directory(walker->root, relative);
    if (stamp == NOT_A_DIRECTORY)
        return;
    stamp = stamp ? (stamp ^ walker->names) | 1 : 0;
    for (size_t at = add_record(walker, relative, stamp, place < 0 ? NULL : walker->known[place]);
         walker->fresh.data[at]; at += strlen(walker->fresh.data + at) + 1) {
        char letter = walker->fresh.data[at];
        buf_add_char(&walker->path, '/');
        buf_add_text(&walker->path, walker->fresh.data + at + 1);
        if (letter == LISTED_DIRECTORY)
            walk(walker, depth + 1);
        else
            strv_add(letter == LISTED_FILE ? scan->files : scan->configs, walker->path.data);
        buf_truncate(&walker->path, len);
    }
}

/* `ending` is that of the index's name, or NULL. */
static bool scan_from(const struct secret_scan *scan, const char *path, const char *ending)
{
    autoclose int root = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (root < 0)
        return true;
    autofree char *index = ending ? secret_record_path(scan->policy->workspace, ending) : NULL;
    struct walker walker = {scan, root, strlen(path), .names = secret_file_names_digest()};
    if (index)
        read_index(&walker, index);
    buf_add_text(&walker.path, path);
    walk(&walker, 0);
    if (index && walker.names_listed >= NAMES_WORTH_KEEPING &&
        (walker.fresh.len != walker.old.len ||
         memcmp(walker.fresh.data, walker.old.data, walker.old.len) != 0))
        cache_write(index, &walker.fresh);
    buf_free(&walker.path);
    buf_free(&walker.old);
    free(walker.known);
    free(walker.stamps);
    buf_free(&walker.fresh);
    json_decref(walker.places);
    return walker.directories <= MOST_SCANNED_DIRECTORIES;
}

bool secret_scan_run(const struct secret_scan *scan)
{
    const struct policy *policy = scan->policy;
    if (scan->root)
        return scan_from(scan, scan->root, NULL);
    /* First, so that a large workspace does not take all the watches. */
    bool whole = !policy->shared_git || scan_from(scan, policy->shared_git, ".git.scan");
    return (!policy->workspace || scan_from(scan, policy->workspace, ".scan")) && whole;
}
