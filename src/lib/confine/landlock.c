#include "lib/confine/landlock.h"

#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/confine/kernel.h"

#include <glob.h>
#include <limits.h>

enum {
    MOST_DEVICE_DEPTH = 3, /* /dev/bus/usb/001/002 */
};

static int most_abi;

void landlock_limit_abi(int most)
{
    most_abi = most;
}

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const char *text = getenv("BAWN_LANDLOCK_ABI");
    uint64_t most = (uint64_t)most_abi;
    if (text && !parse_uint(text, INT_MAX, &most))
        most = 0;
    return abi > 0 && most > 0 && most < (uint64_t)abi ? (int)most : (int)abi;
}

static int create_ruleset(uint64_t handled, uint64_t scoped)
{
    /* An older kernel takes the longer struct if the rest is zero. */
    const uint64_t attributes[] = {handled, 0, scoped};
    return (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof attributes, 0);
}

static int allow(int ruleset, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static int allow_path(int ruleset, const char *path, uint64_t rights)
{
    autoclose int fd = open(path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    return allow(ruleset, fd, rights);
}

static int enforce(int ruleset, struct error *err)
{
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(err, "cannot apply the Landlock rules");
    return 0;
}

/* A mounted device is listed with the type of the file beneath it, so each entry is opened. */
static int allow_if_device(int ruleset, int directory, const char *name)
{
    autoclose int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !(S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)))
        return 0;
    return allow(ruleset, fd, LANDLOCK_ACCESS_FS_WRITE_FILE);
}

/* One rule for each device: a rule on /dev would also cover /dev/shm and any grant beneath it. */
static int allow_devices(int ruleset, int parent, const char *name, int depth)
{
    autoclose int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    __attribute__((cleanup(directory_close))) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return depth == 0 ? -1 : 0;
    int directory = steal_fd(&fd);
    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_LNK)
            continue;
        if (entry->d_type != DT_DIR)
            result = allow_if_device(ruleset, directory, entry->d_name);
        else if (depth == 0 ? !streq_any(entry->d_name, "shm", "pts") : depth < MOST_DEVICE_DEPTH)
            result = allow_devices(ruleset, directory, entry->d_name, depth + 1);
    }
    return result;
}

/* The kernel opens a program to run it, and a terminal for TIOCGPTPEER. */
static int allow_running(int ruleset, const struct strv *runnable)
{
    const uint64_t running = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE;
    for_each_string (path, runnable) {
        autoclose int fd = open_without_links(AT_FDCWD, *path, O_PATH, 0);
        if (fd >= 0 && allow(ruleset, fd, running) < 0)
            return -1;
    }
    if (allow_path(ruleset, "/proc/self/exe", running) < 0)
        return -1;
    return allow_path(ruleset, "/dev/pts",
                      LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE);
}

static int allow_own_devices(int ruleset)
{
    if (allow_path(ruleset, "/proc", LANDLOCK_ACCESS_FS_WRITE_FILE) < 0 ||
        allow_path(ruleset, "/dev/pts", LANDLOCK_ACCESS_FS_WRITE_FILE) < 0)
        return -1;
    return allow_devices(ruleset, AT_FDCWD, "/dev", 0);
}

int landlock_confine(const struct strv *runnable, bool keeps_signals, struct error *err)
{
    int abi = landlock_abi();
    /* Not the right to truncate: Landlock would work it out at every open, which slows a search by
     * a tenth. The guard lets no truncation through instead, as it must on older kernels anyway. */
    const uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE;
    uint64_t handled = writing | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
                       LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_DIR |
                       LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                       LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_BLOCK |
                       LANDLOCK_ACCESS_FS_MAKE_SYM;
    if (abi >= LANDLOCK_ABI_UNIX)
        handled |= LANDLOCK_ACCESS_FS_RESOLVE_UNIX;
    if (runnable)
        handled |=
            LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE;
    autoclose int ruleset = create_ruleset(
        handled, keeps_signals && abi >= LANDLOCK_ABI_SCOPES ? LANDLOCK_SCOPE_SIGNAL : 0);
    if (ruleset < 0 ||
        (runnable ? allow_running(ruleset, runnable) : allow_own_devices(ruleset)) < 0)
        return fail_errno(err, "cannot make the Landlock rules");
    return enforce(ruleset, err);
}

static int allow_sockets(int ruleset, const struct rule *rule)
{
    if (!rule->glob)
        return allow_path(ruleset, rule->real, LANDLOCK_ACCESS_FS_RESOLVE_UNIX);
    glob_t found = {0};
    int result = 0;
    if (glob(rule->real, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; result == 0 && i < found.gl_pathc; i++) {
            /* A match that is a link may have been made inside, by an earlier run. */
            autofree char *real = realpath(found.gl_pathv[i], NULL);
            if (real && rule_covers(rule, real))
                result = allow_path(ruleset, real, LANDLOCK_ACCESS_FS_RESOLVE_UNIX);
        }
    globfree(&found);
    return result;
}

int landlock_forbid_sockets(const struct policy *policy, struct error *err)
{
    /* Any ruleset forbids renames between directories unless it allows them. */
    autoclose int ruleset =
        create_ruleset(LANDLOCK_ACCESS_FS_RESOLVE_UNIX | LANDLOCK_ACCESS_FS_REFER, 0);
    if (ruleset < 0 || allow_path(ruleset, "/", LANDLOCK_ACCESS_FS_REFER) < 0)
        return fail_errno(err, "cannot make the Landlock rules");
    for_each_rule (rule, policy, KEY_ALLOW_SOCKET)
        if (rule->text[0] == '/' && allow_sockets(ruleset, rule) < 0)
            return fail_errno(err, "cannot allow the socket %s", rule->text);
    return enforce(ruleset, err);
}
