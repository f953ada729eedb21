/* What the commands that run a program share: `bawn run`, srt and bawn-shell. */
#pragma once

#include "cli/options.h"
#include "host/run/join.h"
#include "host/run/run.h"

/* Reads the value of --control-fd. Call it before anything is opened. */
MUST_USE int cli_control_fd(const char *text, int *fd, struct error *err);

/* A duration, or "0". */
MUST_USE int cli_parse_idle(const char *text, uint64_t *idle_ms, struct error *err);

/* bash, or sh where there is none. */
const char *cli_shell(void);
