#include "host/vm/qemu.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/confine.h"
#include "lib/confine/privilege.h"
#include "lib/mount/tree.h"

#include <inttypes.h>
#include <sched.h>

enum {
    DEFAULT_MEGABYTES = 4096,
    KERNEL_MEGABYTES = 128, /* beyond a memory limit, with a 32nd for the kernel's page tables */
    DEFAULT_MOST_CPUS = 8,
    MOST_CPUS = 255,
    CLOCK_SAMPLE_US = 5000,
};

/* The descriptors are those of qemu_start(). */
static const char FIXED[] =
    "-nodefaults -no-user-config -display none -no-reboot -serial stdio "
    "-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny "
    "-M microvm,memory-backend=ram -global virtio-mmio.force-legacy=false "
    "-chardev socket,id=files,fd=3 -device vhost-user-fs-device,chardev=files,tag=" VM_FILES_TAG " "
    "-chardev socket,id=channel,fd=4 -device virtio-serial-device,max_ports=2 "
    "-device virtserialport,chardev=channel,nr=1 -kernel /proc/self/fd/5 -initrd /proc/self/fd/6";
#define KVM_PATH "/proc/self/fd/7"

/* A panic or an oops ends QEMU. Errors are all that the console shows. */
static const char BOOT[] = "console=ttyS0 edd=off loglevel=3 panic=-1 oops=panic reboot=t pci=off "
                           "cryptomgr.notests lsm=landlock,yama";

static uint64_t megabytes(const struct vm_settings *settings)
{
    uint64_t host = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) >> 20;
    uint64_t limit = settings->memory_bytes >> 20;
    if (settings->memory_bytes == 0)
        return host / 2 < DEFAULT_MEGABYTES ? host / 2 : DEFAULT_MEGABYTES;
    return limit < host ? limit + limit / 32 + KERNEL_MEGABYTES : host;
}

static uint64_t cpus(const struct vm_settings *settings)
{
    cpu_set_t set;
    uint64_t host = sched_getaffinity(0, sizeof set, &set) == 0 ? (uint64_t)CPU_COUNT(&set) : 1;
    uint64_t wanted =
        settings->cpu_thousandths ? (settings->cpu_thousandths + 999) / 1000 : DEFAULT_MOST_CPUS;
    wanted = wanted < MOST_CPUS ? wanted : MOST_CPUS;
    return wanted < host ? wanted : host;
}

struct tick {
    uint64_t cycles;
    uint64_t nanoseconds;
};

static uint64_t cycles(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* The tightest of a few readings, since any one may be interrupted. */
static struct tick take_tick(void)
{
    struct tick best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        struct timespec now;
        uint64_t before = cycles();
        (void)clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t spent = cycles() - before;
        if (spent >= least)
            continue;
        least = spent;
        best = (struct tick){before, nanoseconds(now)};
    }
    return best;
}

/* An emulated guest counts the host's cycles, and can hang while it tries to time them itself.
 * Unless told that they are reliable it counts timer ticks instead, and loses those that come late.
 */
static uint64_t cycle_khz(void)
{
    struct tick first = take_tick();
    (void)usleep(CLOCK_SAMPLE_US);
    struct tick last = take_tick();
    return (uint64_t)((double)(last.cycles - first.cycles) * 1e6 /
                      (double)(last.nanoseconds - first.nanoseconds));
}

static int confine(struct error *err)
{
    const struct policy nothing_allowed = {0};
    return privilege_drop(err) < 0 ? -1 : guard_confine_weaker(&nothing_allowed, err);
}

/* QEMU opens the device by name. The file server does not serve this directory. */
static int show_kvm(struct error *err)
{
    autoclose int dev = tree_copy_writable("/dev");
    if (dev < 0 || (symlinkat(KVM_PATH, dev, "kvm") < 0 && errno != EEXIST))
        return fail_errno(err, "cannot give QEMU /dev/kvm");
    return 0;
}

pid_t qemu_start(const struct machine *machine, int files, int channel, int log, struct error *err)
{
    const int *fds = machine->fds;
    bool kvm = fds[MACHINE_KVM] >= 0;
    if (kvm && show_kvm(err) < 0)
        return -1;
    uint64_t size = megabytes(&machine->settings);
    autofree char *sized =
        xasprintf("%s -smp %" PRIu64 " -m %" PRIu64
                  " -object memory-backend-memfd,id=ram,share=on,size=%" PRIu64 "M -append",
                  kvm ? "-accel kvm -cpu host" : "-accel tcg -cpu max,la57=off",
                  cpus(&machine->settings), size, size);
    autostrv struct strv argv = {0};
    strv_add(&argv, machine->qemu);
    strv_split(&argv, FIXED, " ");
    strv_split(&argv, sized, " ");
    strv_add_owned(&argv,
                   kvm ? xstrdup(BOOT)
                       : xasprintf("%s tsc=reliable tsc_early_khz=%" PRIu64, BOOT, cycle_khz()));
    struct child qemu = {argv.items,
                         NULL,
                         {-1, log, log, files, channel, fds[MACHINE_KERNEL], fds[MACHINE_INITRAMFS],
                          fds[MACHINE_KVM]},
                         .fd_count = kvm ? 8 : 7,
                         .prepare = confine};
    return child_start(&qemu, err);
}
