/* The seccomp filters that filter_gen.c compiles at build time. */
#pragma once

enum filter_kind {
    FILTER_GUARD,       /* hardening, and the calls of calls.def go to the guard */
    FILTER_WATCH_READS, /* the same, with every open */
    FILTER_WEAKER,      /* hardening alone */
    FILTER_NESTED,      /* hardening that leaves namespaces and mounts to the command */
    FILTER_NO_UNIX,     /* added to one of those two: no Unix socket that could name a peer */
    FILTER_SELF,        /* for the guard's own process */
    FILTER_END,
};
