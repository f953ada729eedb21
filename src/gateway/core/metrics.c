#include "gateway/core/metrics.h"

#include "lib/base/text.h"

#include <inttypes.h>

void metrics_write(const struct gateway *gateway, struct buf *out)
{
    const struct counters *counters = &gateway->counters;
    const struct {
        const char *name;
        uint64_t value;
        const char *help;
    } metrics[] = {
        {"open_connections", gateway->open_connections, "Client connections that are open."},
        {"max_connections", gateway->most_connections, "The limit on open connections."},
        {"connections_total", counters->connections, "Client connections that were accepted."},
        {"requests_total", counters->requests, "HTTP requests that were read."},
        {"refusals_total", counters->refusals, "Connections and requests that were refused."},
        {"failures_total", counters->failures, "Allowed ones that failed or hit a limit."},
        {"tunnel_sent_bytes_total", counters->bytes_up, "Bytes from clients, in tunnels."},
        {"tunnel_received_bytes_total", counters->bytes_down, "Bytes to clients, in tunnels."},
        {"reloads_total", counters->reloads, "Policies that replaced an earlier one."},
        {"events_lost_total", counters->events_lost, "Events that could not be recorded."},
    };
    for (size_t i = 0; i < ARRAY_LEN(metrics); i++) {
        const char *name = metrics[i].name;
        buf_printf(out, "# HELP bawn_proxy_%s %s\n", name, metrics[i].help);
        buf_printf(out, "# TYPE bawn_proxy_%s %s\n", name,
                   ends_with(name, "_total") ? "counter" : "gauge");
        buf_printf(out, "bawn_proxy_%s %" PRIu64 "\n", name, metrics[i].value);
    }
}
