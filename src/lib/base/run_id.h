/* What a run is called in `bawn status`, `bawn log` and `bawn undo`. */
#pragma once

enum {
    RUN_DIGITS = 8,
};

struct run_id {
    char text[RUN_DIGITS + 1];
};

/* It is random, so that nobody can take a socket of its name first. */
struct run_id run_id_new(void);

/* Of the abstract socket at which a run is widened. No rule opens one to a sandbox. */
#define RUN_SOCKET_PREFIX "@bawn-run/"
