/* The rules of `bawn export devcontainer`. kind_devcontainer.c makes the image. */
#pragma once

#include "tools/export/export.h"

#define DEVCONTAINER_USER "agent"
#define DEVCONTAINER_CLAUDE_DIR "/home/" DEVCONTAINER_USER "/.claude"
#define DEVCONTAINER_WORKSPACE "/workspace"

/* The firewall's settings, or NULL. The caller owns this result and the next. */
MUST_USE json_t *devcontainer_policy(const struct policy *policy, struct export_result *result,
                                     struct error *err);
/* devcontainer.json. Between them, the two name every rule that the container does not enforce. */
MUST_USE json_t *devcontainer_definition(const struct policy *policy, struct export_result *result);
