/* The seccomp filters that filter_gen.c compiles at build time. */
#pragma once

/* A filter below FILTER_WEAKER sends the calls of calls.def to the guard, and is a sum of these. */
enum filter_trait {
    TRAPS_READS = 1,     /* every open */
    TRAPS_PROCESSES = 2, /* the calls of process_calls.def */
    TRAPS_SIGNALS = 4,   /* also its SIGNAL calls */
    TRAPS_VIEW = 8,      /* the calls of view_calls.def */
};

enum filter_kind {
    FILTER_WEAKER = 16, /* hardening alone, which every filter before it has too */
    FILTER_NESTED,      /* hardening that leaves namespaces and mounts to the command */
    FILTER_NO_UNIX,     /* added to one of those two: no Unix socket that could name a peer */
    FILTER_SELF,        /* for the guard's own process */
    FILTER_END,
};

/* Added to the descriptor of getsockname(), readlinkat() or faccessat(), where the kernel ignores
 * it, this skips the guard, which only rewords their answers. */
#define KERNEL_ANSWERS (0xba02L << 32)
