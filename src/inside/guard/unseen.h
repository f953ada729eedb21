/* Explains calls that fail because the view lacks their path. The caller still gets ENOENT. */
#pragma once

#include "inside/guard/call.h"

/* The clean absolute path as written, with no link followed; or NULL. The caller frees it. */
MUST_USE char *unseen_spelling(struct call *call, const struct call_path *path);
/* For a call that changes a file and has met ENOENT. */
void unseen_explain_write(struct call *call);
