/* The gateway's counters in Prometheus's text format. They name no host and no client. */
#pragma once

#include "gateway/core/state.h"
#include "lib/base/buf.h"

void metrics_write(const struct gateway *gateway, struct buf *out);
