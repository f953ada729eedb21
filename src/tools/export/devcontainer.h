/* The parts of `bawn export devcontainer`. */
#pragma once

#include "tools/export/export.h"

#define DEVCONTAINER_USER "agent"
#define DEVCONTAINER_CLAUDE_DIR "/home/" DEVCONTAINER_USER "/.claude"
#define DEVCONTAINER_WORKSPACE "/workspace"
#define DEVCONTAINER_POLICY "firewall.json"
#define DEVCONTAINER_GUARD "guard.json"
#define DEVCONTAINER_WRAPPER "claude"
#define DEVCONTAINER_MANAGED "managed-settings.json"

struct devcontainer_image {
    const char *base;
    const char *claude_version;
    const char *bawn_image; /* NULL to copy this installation's programs */
    bool has_guard;
};

/* Adds the Dockerfile, and the programs that it copies. */
MUST_USE int devcontainer_add_image(const struct devcontainer_image *image,
                                    struct export_result *result, struct error *err);

/* Whether `claude` runs under `bawn run` there. Its servers would be out of the engine's reach. */
static inline bool devcontainer_has_guard(const struct policy *policy)
{
    return policy_is_guarded(policy) && !policy_get(policy, KEY_PUBLISH);
}

/* The firewall's settings, or NULL. The caller owns this result and the next. */
MUST_USE json_t *devcontainer_policy(const struct policy *policy, struct export_result *result,
                                     struct error *err);
/* devcontainer.json. Between them, the two name every rule that the container does not enforce. */
MUST_USE json_t *devcontainer_definition(const struct policy *policy, struct export_result *result);
