/* Whether the firewall of this network namespace holds. Any user may ask, and no packet leaves. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

enum firewall_state {
    FIREWALL_OFF,    /* it has no rules here */
    FIREWALL_CLOSED, /* its rules hold, and there is no gateway */
    FIREWALL_FAULTY, /* there is a gateway, and the self-check fails */
    FIREWALL_ON,
};

struct firewall_status {
    enum firewall_state state;
    pid_t pid;          /* the daemon's, if it is positive */
    struct error fault; /* for FIREWALL_FAULTY */
};

void firewall_status(struct firewall_status *status);
bool firewall_is_on(void);
