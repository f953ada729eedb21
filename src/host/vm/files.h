/* The guest's file server, virtiofsd. It serves the caller's own root, less /proc, /sys and the
 * devices, so the caller must be root in namespaces that show only what the guest may have. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct file_server {
    char *program;
    bool is_qemus; /* the one that came with QEMU up to 7.2, whose options differ */
};

/* Asks the program which one it is. */
MUST_USE int file_server_identify(struct file_server *server, struct error *err);

/* Serves one guest, whose hypervisor gets *connection. Its messages go to `log`. Mounts that the
 * caller makes later reach it if they are shared. */
MUST_USE pid_t file_server_start(const struct file_server *server, int log, int *connection,
                                 struct error *err);
