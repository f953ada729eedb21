#include "host/vm/machine.h"

#include "host/settings/dirs.h"
#include "host/vm/initramfs.h"
#include "host/vm/qemu.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/policy/write_scope.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* In the cache. Some nested hypervisors offer a KVM that takes a guest and never gets it going. */
#define KVM_FAILED "kvm-failed"

enum {
    KVM_BOOT_MS = 6000,
    EMULATED_BOOT_MS = 90000,
    KVM_RETRY_SECONDS = 24 * 3600,
    MOST_PIDS = 1 << 22,
    LEAST_CPU_THOUSANDTHS = 10,
    MOST_CPU_THOUSANDTHS = 1000 << 16,
};

static uint64_t limit(const struct policy *policy, enum key key, uint64_t most)
{
    const struct rule *rule = policy_get(policy, key);
    return !rule ? 0 : rule->number < most ? rule->number : most;
}

static int make_settings(const struct policy *policy, struct vm_settings *settings,
                         struct error *err)
{
    (void)gethostname(settings->host_name, sizeof settings->host_name - 1);
    struct rlimit files = {0};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    settings->server_files = files.rlim_max;
    settings->tmp_bytes = limit(policy, KEY_TMP_SIZE, UINT64_MAX);
    settings->memory_bytes = limit(policy, KEY_MEMORY, UINT64_MAX);
    settings->pids = limit(policy, KEY_PIDS, MOST_PIDS);
    settings->cpu_thousandths = limit(policy, KEY_CPUS, MOST_CPU_THOUSANDTHS);
    if (policy_get(policy, KEY_CPUS) && settings->cpu_thousandths < LEAST_CPU_THOUSANDTHS)
        return fail(err, "cannot enforce --cpus %s: the least that the kernel takes is 0.01",
                    policy_get(policy, KEY_CPUS)->text);
    return 0;
}

/* A sealed copy, since QEMU could open the file itself again for writing. */
static int copy_in(struct machine *machine, enum machine_fd which, const char *path,
                   struct error *err)
{
    autoclose int file = open(path, O_RDONLY | O_CLOEXEC);
    int copy = machine->fds[which] = memfd_create("bawn-boot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || copy < 0 || sendfile(copy, file, NULL, INT32_MAX) < 0 ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return fail_errno(err, "cannot read %s", path);
    return 0;
}

/* Their list says which files bawn reads, outside the sandbox, and hands to the guest. */
static int check_modules(const struct policy *policy, const char *modules, struct error *err)
{
    if (!policy || !modules ||
        (!write_rule_covering(policy, KEY_ALLOW_WRITE, modules) &&
         !write_rules_reach_below(policy, KEY_ALLOW_WRITE, modules)))
        return 0;
    error_set(err, 0, "the sandbox could change the kernel's modules in %s", modules);
    return fail_with_fix(err, "keep the kernel's tree outside the workspace and the write grants");
}

static int find_parts(const struct policy *policy, struct machine *machine, struct error *err)
{
    struct utsname system;
    if (uname(&system) < 0 || !streq(system.machine, "x86_64")) {
        error_set(err, 0, "the vm boundary runs only on x86-64");
        return fail_with_fix(err, "use --boundary gvisor");
    }
    machine->qemu = child_find("qemu-system-x86_64");
    if (!machine->qemu) {
        error_set(err, 0, "the vm boundary needs QEMU");
        return fail_with_fix(err, "install qemu-system-x86");
    }
    machine->server.program = child_find("virtiofsd");
    if (!machine->server.program) {
        error_set(err, 0, "the vm boundary needs virtiofsd");
        return fail_with_fix(err, "install virtiofsd; on Debian 12 it is in qemu-system-common");
    }
    const struct rule *named = policy ? policy_get(policy, KEY_KERNEL) : NULL;
    if (kernel_find("", named ? named->text : NULL, &machine->kernel, err) < 0)
        return -1;
    return check_modules(policy, machine->kernel.modules, err);
}

int machine_check(const struct policy *policy, struct error *err)
{
    automachine struct machine machine = {0};
    return find_parts(policy, &machine, err);
}

int machine_gather(const struct policy *policy, struct machine *machine, struct error *err)
{
    memset(machine, 0, sizeof *machine);
    machine->channel = -1;
    for_each_in (fd, machine->fds)
        *fd = -1;
    if (make_settings(policy, &machine->settings, err) < 0 || find_parts(policy, machine, err) < 0)
        return -1;
    autofree char *programs = self_path("libexec/bawn");
    autofree char *cache = settings_cache_path("tools/vm");
    autofree char *initramfs = initramfs_get(&machine->kernel, programs, cache, err);
    if (!initramfs || copy_in(machine, MACHINE_KERNEL, machine->kernel.image, err) < 0 ||
        copy_in(machine, MACHINE_INITRAMFS, initramfs, err) < 0 ||
        file_server_identify(&machine->server, err) < 0)
        return -1;
    machine->fds[MACHINE_CACHE] = open(cache, O_PATH | O_CLOEXEC);
    struct stat failed;
    if (fstatat(machine->fds[MACHINE_CACHE], KVM_FAILED, &failed, 0) < 0 ||
        time(NULL) - failed.st_mtime >= KVM_RETRY_SECONDS)
        machine->fds[MACHINE_KVM] = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    return 0;
}

static int start(struct machine *machine, int log, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot create a socket pair");
    machine->channel = ends[0];
    autoclose int port = ends[1];
    autoclose int files = -1;
    machine->server_pid = file_server_start(&machine->server, log, &files, err);
    if (machine->server_pid < 0)
        return -1;
    machine->qemu_pid = qemu_start(machine, files, port, log, err);
    return machine->qemu_pid < 0 ? -1 : 0;
}

static int try_boot(struct machine *machine, int log, int patience_ms, struct error *err)
{
    if (start(machine, log, err) < 0)
        return -1;
    struct pollfd greeting = {.fd = machine->channel, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&greeting, 1, patience_ms)) <= 0)
        return fail(err, "the virtual machine did not boot in %d s", patience_ms / 1000);
    char byte = 0;
    struct vm_settings *settings = &machine->settings;
    if (read(machine->channel, &byte, 1) != 1 ||
        clock_gettime(CLOCK_REALTIME, &settings->now) < 0 ||
        write_all(machine->channel, settings, sizeof *settings) < 0)
        return fail(err, "the virtual machine stopped while it booted");
    return 0;
}

int machine_boot(struct machine *machine, int log, struct error *err)
{
    bool kvm = machine->fds[MACHINE_KVM] >= 0;
    if (kvm && try_boot(machine, log, KVM_BOOT_MS, &(struct error){0}) == 0)
        return 0;
    if (machine->qemu_pid > 0)
        (void)child_wait(machine->qemu_pid, 0);
    if (machine->server_pid > 0)
        (void)child_wait(machine->server_pid, 0);
    close_fd(&machine->channel);
    close_fd(&machine->fds[MACHINE_KVM]);
    if (try_boot(machine, log, EMULATED_BOOT_MS, err) < 0)
        return -1;
    /* Only now is it known that KVM was at fault, and not the kernel. */
    if (kvm) {
        autoclose int mark = openat(machine->fds[MACHINE_CACHE], KVM_FAILED,
                                    O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
        (void)futimens(mark, NULL);
    }
    return 0;
}

void machine_free(struct machine *machine)
{
    kernel_free(&machine->kernel);
    free(steal(machine->qemu));
    free(steal(machine->server.program));
}
