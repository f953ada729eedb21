/* Pages standard output when it is a terminal. */
#pragma once

#include <sys/types.h>

/* Starts $BAWN_PAGER, $PAGER or less, and sends stdout to it; an empty variable means none. Ask
 * cli_colour() first. Returns the pager's ID, or 0 if there is none. */
pid_t pager_start(void);
/* Ends the output and waits until the user leaves the pager. Returns the exit status. */
int pager_finish(pid_t pager);
