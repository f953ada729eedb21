/* The other programs that a boundary runs: an engine, runsc, a hypervisor. */
#pragma once

#include "lib/policy/program.h"

/* A file of bounded size for a program's own messages. */
MUST_USE int program_open_log(struct error *err);
/* Adds the last lines of that file to the error. */
void program_blame(int log, struct error *err);
