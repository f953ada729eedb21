/* The command of a named sandbox: it starts each joining command under a monitor of its own. Being
 * their ancestor, it passes one Landlock domain and one seccomp listener on to all of them, so they
 * can signal each other and share Unix sockets. */
#pragma once

/* Sends MSG_SERVING on standard input, then serves MSG_JOB from it until it closes. */
int spawner_main(void);
