/* The gateway's counters in Prometheus's text format. They name no host and no client. */
#pragma once

#include "base/buf.h"
#include "gateway/state.h"

void metrics_write(const struct gateway *gateway, struct buf *out);
