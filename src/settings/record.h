/* Files of bawn's state that only grow. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

MUST_USE int record_append(const char *path, const struct buf *bytes, struct error *err);
