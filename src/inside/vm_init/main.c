/* bawn-vm-init: the first program of a virtual machine. lib/protocol/vm_boot.h has the protocol. */
#include "inside/vm_init/root.h"
#include "inside/vm_init/step.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"
#define GROUP CGROUPS "/sandbox"

enum {
    NS_IN_SECOND = 1000000000,
    PORT_TRIES = 5000,
    PORT_PAUSE_US = 2000,
    FORGET_PAUSE_US = 100000,
    CPU_PERIOD_US = 100000,
    MOST_OPEN_FILES = 1 << 20,
};

static void mount_early(const char *type, const char *path)
{
    (void)mkdir(path, 0755);
    must_mount(type, path, type, 0, NULL);
}

static void load_modules(void)
{
    glob_t found = {0};
    (void)glob("/" VM_MODULES "/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        int file = must(open(path, O_RDONLY | O_CLOEXEC), "open", path);
        (void)must(syscall(SYS_finit_module, file, "", 0), "load", path);
        (void)close(file);
    }
    globfree(&found);
}

/* The port appears a moment after its driver. Its number depends on the device's. */
static int open_port(void)
{
    int port = -1;
    for (int tries = 0; tries < PORT_TRIES && port < 0; tries++) {
        glob_t found = {0};
        if (glob("/dev/vport*p1", 0, NULL, &found) == 0)
            port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
        globfree(&found);
        if (port < 0)
            (void)usleep(PORT_PAUSE_US);
    }
    return must(port, "open", "the serial port, for which the kernel needs its virtio modules");
}

static int64_t uptime_ns(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_IN_SECOND + now.tv_nsec;
}

/* The host stamps the files, and make takes them for future ones if this clock is behind. So the
 * whole time since the question is added to the host's answer. */
static void set_clock(struct timespec answer, int64_t asked_at)
{
    int64_t beyond = answer.tv_nsec + uptime_ns() - asked_at;
    struct timespec now = {answer.tv_sec + beyond / NS_IN_SECOND, beyond % NS_IN_SECOND};
    (void)must(clock_settime(CLOCK_REALTIME, &now), "set", "the clock");
}

/* The write waits until the host's end is open; a read before that would see an end of file. */
static void greet(int port, struct vm_settings *settings)
{
    int64_t asked_at = uptime_ns();
    (void)must(write(port, "", 1), "write to", "the serial port");
    for (size_t got = 0; got < sizeof *settings;) {
        ssize_t len = read(port, (char *)settings + got, sizeof *settings - got);
        got += (size_t)must(len > 0 ? len : -1, "read from", "the serial port");
    }
    set_clock(settings->now, asked_at);
    (void)must(sethostname(settings->host_name, strlen(settings->host_name)), "set", "the name");
}

static void bring_loopback_up(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int control = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "create", "a socket");
    (void)must(ioctl(control, SIOCSIFFLAGS, &request), "bring up", "loopback");
    (void)close(control);
    must_set("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
}

/* The file server holds a descriptor for each file that this kernel remembers, and a kernel with
 * memory to spare forgets none. The child ends with the command's processes. */
static void start_forgetting(uint64_t server_files, int port)
{
    if (must(fork(), "start", "a process") > 0)
        return;
    (void)close(port);
    int count = must(open("/proc/sys/fs/inode-nr", O_RDONLY | O_CLOEXEC), "open", "inode-nr");
    int drop = must(open("/proc/sys/vm/drop_caches", O_WRONLY | O_CLOEXEC), "open", "drop_caches");
    for (uint64_t floor = UINT64_MAX;; (void)usleep(FORGET_PAUSE_US)) {
        char text[64] = "";
        uint64_t known = pread(count, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 10) : 0;
        floor = known < floor ? known : floor;
        if (known - floor > server_files / 3 && pwrite(drop, "2", 1, 0) > 0)
            floor = UINT64_MAX;
    }
}

static void enter_limits(const struct vm_settings *settings)
{
    struct rlimit files = {MOST_OPEN_FILES, MOST_OPEN_FILES};
    (void)setrlimit(RLIMIT_NOFILE, &files);
    if (!settings->memory_bytes && !settings->pids && !settings->cpu_thousandths)
        return;
    must_mount("cgroup", CGROUPS, "cgroup2", 0, "nsdelegate");
    (void)must(mkdir(GROUP, 0755), "create", GROUP);
    if (settings->memory_bytes) {
        must_set(CGROUPS "/cgroup.subtree_control", "+memory");
        must_set(GROUP "/memory.max", "%" PRIu64, settings->memory_bytes);
    }
    if (settings->pids) {
        must_set(CGROUPS "/cgroup.subtree_control", "+pids");
        must_set(GROUP "/pids.max", "%" PRIu64, settings->pids);
    }
    if (settings->cpu_thousandths) {
        must_set(CGROUPS "/cgroup.subtree_control", "+cpu");
        must_set(GROUP "/cpu.max", "%" PRIu64 " %d",
                 settings->cpu_thousandths * (CPU_PERIOD_US / 1000), CPU_PERIOD_US);
    }
    must_set(GROUP "/cgroup.procs", "0");
    (void)must(unshare(CLONE_NEWCGROUP), "enter", "a cgroup namespace");
}

int main(void)
{
    (void)umask(0);
    mount_early("devtmpfs", "/dev");
    mount_early("proc", "/proc");
    mount_early("sysfs", "/sys");
    load_modules();
    int guest = must(open("/" VM_GUEST, O_PATH | O_CLOEXEC), "open", "the guest program");
    int port = open_port();
    struct vm_settings settings;
    greet(port, &settings);
    bring_loopback_up();
    start_forgetting(settings.server_files, port);
    enter_limits(&settings);
    root_enter(&settings);
    (void)must(dup2(port, STDIN_FILENO), "pass on", "the serial port");
    (void)must(dup2(port, STDOUT_FILENO), "pass on", "the serial port");
    char name[] = "bawn-guest";
    return must(fexecve(guest, (char *const[]){name, NULL}, (char *const[]){NULL}), "run", name);
}
