/* A virtual machine from its parts to its first word: QEMU's microvm, with a serial port and a file
 * server for devices. */
#pragma once

#include "host/vm/files.h"
#include "host/vm/kernel.h"
#include "lib/policy/policy.h"
#include "lib/protocol/vm_boot.h"

enum machine_fd {
    MACHINE_KERNEL,
    MACHINE_INITRAMFS,
    MACHINE_CACHE,
    MACHINE_KVM, /* -1 where that is not to be tried */
    MACHINE_FDS,
};

struct machine {
    char *qemu;
    struct kernel kernel;
    struct file_server server;
    int fds[MACHINE_FDS];
    struct vm_settings settings;

    /* Once it has booted. */
    pid_t qemu_pid;
    pid_t server_pid;
    int channel;
};

/* Whether QEMU, the file server and a kernel are here. The policy may be NULL. */
MUST_USE int machine_check(const struct policy *policy, struct error *err);

/* Finds or builds the parts, while the host's files are in view. Whether or not it fails, the
 * caller closes `fds` and calls machine_free(). */
MUST_USE int machine_gather(const struct policy *policy, struct machine *machine,
                            struct error *err);

/* For a process as host/vm/files.h asks for, which has kept `fds`. Returns when the guest has its
 * settings, and the channel is the guest program's. The console and all messages go to `log`. */
MUST_USE int machine_boot(struct machine *machine, int log, struct error *err);

void machine_free(struct machine *machine);
#define automachine __attribute__((cleanup(machine_free)))
