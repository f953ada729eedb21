/* Starting QEMU. */
#pragma once

#include "host/vm/machine.h"

/* With KVM if the machine has that descriptor. `files` leads to the file server, and `channel`
 * becomes the guest's serial port. It has no capability, and can reach no socket of the host's. */
MUST_USE pid_t qemu_start(const struct machine *machine, int files, int channel, int log,
                          struct error *err);
