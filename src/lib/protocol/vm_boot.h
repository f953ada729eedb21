/* What the host and the first program of a virtual machine agree on. That program loads the
 * modules, writes one byte to the serial port and reads a struct vm_settings from it. It then makes
 * the guest's root and becomes the guest program, with the port as standard input and output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* In the initramfs. The modules are loaded in the order of their names. */
#define VM_MODULES "modules"
#define VM_GUEST "guest"

#define VM_FILES_TAG "root"
#define VM_PRIVATE_DIRECTORIES                                                                     \
    {                                                                                              \
        "/tmp", "/dev/shm"                                                                         \
    }

enum {
    VM_PRIVATE_COUNT = 2
};

/* Plain data: both ends are of one build. A limit of 0 is none. */
struct vm_settings {
    struct timespec now;
    char host_name[72];
    bool is_private[VM_PRIVATE_COUNT];
    uint64_t server_files; /* how many the file server can have open */
    uint64_t tmp_bytes;
    uint64_t memory_bytes;
    uint64_t pids;
    uint64_t cpu_thousandths;
};
