#include "inside/vm_init/root.h"

#include "inside/vm_init/step.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define NEW "/new"
#define DRAFT "/draft"

static const unsigned long HARMLESS = MS_NOSUID | MS_NODEV;

static void freeze(const char *path, unsigned long flags)
{
    must_mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | flags, NULL);
}

static void keep_entry(const char *directory, const char *name)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    char text[PATH_MAX] = "";
    struct stat status = {0};
    (void)snprintf(from, sizeof from, "%s/%s", directory, name);
    (void)snprintf(to, sizeof to, DRAFT "/%s", name);
    (void)must(lstat(from, &status), "examine", from);
    if (S_ISLNK(status.st_mode)) {
        (void)must(readlink(from, text, sizeof text - 1), "read", from);
        (void)must(symlink(text, to), "create", to);
        return;
    }
    (void)must(S_ISDIR(status.st_mode) ? mkdir(to, 0755) : mknod(to, S_IFREG, 0), "create", to);
    must_mount(from, to, NULL, MS_BIND | MS_REC, NULL);
}

/* Puts a tmpfs in a directory's place. What the host has there, such as a workspace, stays. */
static void replace(const char *directory, unsigned long flags, const char *options)
{
    must_mount("bawn", DRAFT, "tmpfs", flags, options);
    struct dirent **entries = NULL;
    int count = must(scandir(directory, &entries, NULL, NULL), "list", directory);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (name[0] != '.' || name[name[1] == '.' ? 2 : 1] != '\0')
            keep_entry(directory, name);
    }
    must_mount(DRAFT, directory, NULL, MS_MOVE, NULL);
}

static void make_dev(void)
{
    static const struct {
        const char *path;
        unsigned major, minor;
    } devices[] = {{"dev/null", 1, 3},   {"dev/zero", 1, 5},    {"dev/full", 1, 7},
                   {"dev/random", 1, 8}, {"dev/urandom", 1, 9}, {"dev/tty", 5, 0}};
    static const char *const links[][2] = {{"/proc/self/fd", "dev/fd"},
                                           {"/proc/self/fd/0", "dev/stdin"},
                                           {"/proc/self/fd/1", "dev/stdout"},
                                           {"/proc/self/fd/2", "dev/stderr"},
                                           {"pts/ptmx", "dev/ptmx"}};
    replace("dev", MS_NOSUID, "mode=755");
    for (size_t i = 0; i < ARRAY_LEN(devices); i++) {
        dev_t number = makedev(devices[i].major, devices[i].minor);
        (void)must(mknod(devices[i].path, S_IFCHR | 0666, number), "create", devices[i].path);
    }
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        (void)must(symlink(links[i][0], links[i][1]), "create", links[i][1]);
    (void)must(mkdir("dev/pts", 0755), "create", "dev/pts");
    must_mount("bawn", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=666,mode=620");
    freeze("dev", MS_NOSUID);
}

/* The command owns the kernel's control files, as the file server's user is root here. */
static void make_kernel_views(void)
{
    static const char *const controls[] = {"proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus",
                                           "proc/acpi"};
    must_mount("proc", "proc", "proc", HARMLESS | MS_NOEXEC, NULL);
    for (size_t i = 0; i < ARRAY_LEN(controls); i++) {
        if (access(controls[i], F_OK) < 0)
            continue;
        must_mount(controls[i], controls[i], NULL, MS_BIND, NULL);
        freeze(controls[i], HARMLESS);
    }
    must_mount("/sys", "sys", NULL, MS_BIND, NULL);
    freeze("sys", HARMLESS);
    must_mount("cgroup", "sys/fs/cgroup", "cgroup2", HARMLESS, NULL);
    freeze("sys/fs/cgroup", HARMLESS);
}

void root_enter(const struct vm_settings *settings)
{
    static const char *const private[] = VM_PRIVATE_DIRECTORIES;
    char options[64] = "mode=1777";
    if (settings->tmp_bytes)
        (void)snprintf(options, sizeof options, "mode=1777,size=%" PRIu64, settings->tmp_bytes);
    (void)must(mkdir(NEW, 0755), "create", NEW);
    (void)must(mkdir(DRAFT, 0755), "create", DRAFT);
    must_mount(VM_FILES_TAG, NEW, "virtiofs", HARMLESS, NULL);
    (void)must(chdir(NEW), "enter", NEW);
    make_dev();
    make_kernel_views();
    for (size_t i = 0; i < VM_PRIVATE_COUNT; i++) {
        if (settings->is_private[i])
            replace(private[i] + 1, HARMLESS, options);
    }
    must_mount(".", "/", NULL, MS_MOVE, NULL);
    (void)must(chroot("."), "enter", "the new root");
}
