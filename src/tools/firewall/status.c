#include "tools/firewall/status.h"

#include "tools/firewall/probe.h"
#include "tools/firewall/state.h"

void firewall_status(struct firewall_status *status)
{
    *status = (struct firewall_status){.pid = state_daemon()};
    if (status->pid == 0)
        status->state = probe_closed(&status->fault) == 0 ? FIREWALL_CLOSED : FIREWALL_OFF;
    else
        status->state = probe_confined(&status->fault) == 0 ? FIREWALL_ON : FIREWALL_FAULTY;
}

bool firewall_is_on(void)
{
    struct error ignored;
    return state_daemon() != 0 && probe_confined(&ignored) == 0;
}
