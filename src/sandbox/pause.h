/* For init: keeps the sandbox's processes from running for a moment. */
#pragma once

/* Calls `work` on another thread while no other process of the sandbox runs, and returns when they
 * all run again. Nothing may wait for children meanwhile. A process that a debugger holds is not
 * paused. */
void pause_sandbox(void (*work)(void *argument), void *argument);
