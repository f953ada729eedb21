/* Notices files in the workspace that may hold secrets as they appear or change. */
#pragma once

#include "lib/base/loop.h"
#include "lib/policy/policy.h"

struct secret_watch {
    /* The caller sets these four and zeroes the rest. */
    const struct policy *policy;
    struct loop *loop;
    /* Gets such files and git configs. Some may be as they were, or gone again. */
    void (*on_files)(void *owner, const struct strv *paths);
    void *owner;

    struct watch notices; /* inotify, once it has begun */
    struct watch rescan;
    json_t *watched; /* paths, by the number of their watch */
    bool incomplete; /* a directory has no watch, so the workspace is scanned from time to time */
};

/* It begins a moment later, so that a short command pays nothing. It must not move afterwards. */
void secret_watch_start(struct secret_watch *watch);
void secret_watch_stop(struct secret_watch *watch);
