/* Most of the files that a compiler or an interpreter looks for are not there, and a trap costs
 * twenty times what the kernel takes to say so. Where the view is the host's own tree, this asks
 * the kernel, by the form of statx() that is not trapped. That tells nothing that a program could
 * not learn in the same way, and a file that is there is still opened by the guard. */
#include "inside/preload/real_path.h"
#include "inside/preload/retried.h"
#include "lib/base/hash.h"
#include "lib/confine/filter.h"

#include <linux/stat.h>
#include <stdatomic.h>
#include <string.h>

enum {
    NOT_ASKED,
    BEING_ASKED,
    ANSWERED,
    MOST_LINKS = 8,
    KNOWN_SLOTS = 509,
    TYPE_BITS = 0170000,
    TYPE_DIRECTORY = 0040000,
    TYPE_LINK = 0120000,
    TREE_ABOVE = '^', /* not the host's, but on the way to a tree that is */
};

/* The answer to HOST_TREES_QUESTION, which is asked once. A tree that is added later is left to the
 * guard. A file that is covered later keeps the host's size here, but the guard opens the cover. */
static char trees[HOST_TREES_BYTES];
static atomic_int state;
/* Hashes of the real paths of directories that the command cannot replace. */
static _Atomic uint64_t known[KNOWN_SLOTS];

static bool has_trees(void)
{
    int expected = NOT_ASKED;
    if (state == NOT_ASKED && atomic_compare_exchange_strong(&state, &expected, BEING_ASKED)) {
        (void)retried(SYS_readlinkat, HOST_TREES_QUESTION, "/", trees, sizeof trees);
        state = ANSWERED;
    }
    return state == ANSWERED && trees[0];
}

/* The mark of the tree that has this real path, or TREE_ABOVE. */
static char mark_of(const char *path)
{
    size_t longest = 0;
    char mark = TREE_OTHER;
    bool is_above = false;
    for (const char *tree = trees; *tree;) {
        size_t same = 0;
        while (path[same] && path[same] == tree[same + 1])
            same++;
        is_above |= *tree != TREE_OTHER && !path[same] && tree[same + 1] == '/';
        if (!tree[same + 1] && (!path[same] || path[same] == '/') && same >= longest) {
            longest = same;
            mark = *tree;
        }
        tree += same + strlen(tree + same) + 1;
    }
    return mark == TREE_OTHER && is_above ? (char)TREE_ABOVE : mark;
}

/* The type of the file at a real path; 0 if there is none, and -1 if only the guard can tell. */
static int type_at(const char *path, bool is_last)
{
    uint64_t hash = hash_bytes(HASH_START, path, strlen(path));
    _Atomic uint64_t *slot = &known[hash % KNOWN_SLOTS];
    if (!is_last && *slot == hash)
        return TYPE_DIRECTORY;
    char mark = mark_of(path);
    struct statx status = {.stx_mode = TYPE_DIRECTORY};
    if (mark == TREE_OTHER || (mark == TREE_ABOVE && is_last))
        return -1;
    if (mark != TREE_ABOVE &&
        syscall(SYS_statx, NO_DIRECTORY, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) < 0)
        return errno == ENOENT ? 0 : -1;
    if (mark != TREE_WRITABLE && (status.stx_mode & TYPE_BITS) == TYPE_DIRECTORY)
        *slot = hash;
    return status.stx_mode & TYPE_BITS;
}

/* Puts the text of the link at `real` before `rest`, which is in `pending`. */
static bool take_link(const char *real, char *pending, const char *rest)
{
    char text[LOOKUP_BYTES];
    long len = syscall(SYS_readlinkat, KERNEL_ANSWERS, real, text, sizeof text);
    if (len <= 0 || (size_t)len + strlen(rest) >= LOOKUP_BYTES)
        return false;
    memmove(pending + len, rest, strlen(rest) + 1);
    memcpy(pending, text, (size_t)len);
    return true;
}

/* `real` is the directory to start from, and is empty for the root. */
static enum host_lookup resolve(char *real, char *pending, bool follows)
{
    int links = 0;
    for (const char *name = pending + strspn(pending, "/"); *name;) {
        size_t len = strcspn(name, "/");
        const char *rest = name + len;
        const char *next = rest + strspn(rest, "/");
        char *end = real + strlen(real);
        if ((size_t)(end - real) + len + 2 > LOOKUP_BYTES)
            return HOST_UNSURE;
        if (len > 2 || strspn(name, ".") < len) {
            *end = '/';
            memcpy(end + 1, name, len);
            end[len + 1] = '\0';
        } else if (len == 2 && *real) {
            *strrchr(real, '/') = '\0';
        }
        if (*next && (!*real || (len == 1 && *name == '.'))) {
            name = next; /* the root, or the directory that was just looked at */
            continue;
        }
        int type = *real ? type_at(real, !*next) : -1;
        if (type == TYPE_LINK && (follows || *rest)) {
            if (++links > MOST_LINKS || !take_link(real, pending, rest))
                return HOST_UNSURE;
            *(pending[0] == '/' ? real : end) = '\0';
            next = pending + strspn(pending, "/");
        } else if (type <= 0 || (*rest && type != TYPE_DIRECTORY)) {
            return type == 0 ? HOST_LACKS : HOST_UNSURE;
        }
        name = next;
    }
    return *real ? HOST_HAS : HOST_UNSURE;
}

static bool begin(int at, const char *path, char *real)
{
    real[0] = '\0';
    if (path[0] == '/')
        return true;
    return at == AT_FDCWD && syscall(SYS_getcwd, real, LOOKUP_BYTES) > (long)sizeof "/" &&
           (mark_of(real) == TREE_WRITABLE || mark_of(real) == TREE_READ_ONLY);
}

enum host_lookup host_lookup(int at, const char *path, bool follows, char *real)
{
    char pending[LOOKUP_BYTES];
    int before = errno;
    enum host_lookup found = HOST_UNSURE;
    if (path && *path && strlen(path) < sizeof pending && has_trees() && begin(at, path, real))
        found = resolve(real, memcpy(pending, path, strlen(path) + 1), follows);
    errno = found == HOST_LACKS ? ENOENT : before;
    return found;
}
