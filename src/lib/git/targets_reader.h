/* Reads the targets out of git's config files and all that they include. Each function adds to
 * `targets`, and returns false if it ran short of descriptors or memory. `home` may be NULL. */
#pragma once

#include "lib/base/macros.h"
#include "lib/policy/git_targets.h"
#include "lib/policy/policy.h"

MUST_USE bool git_read_targets(const char *file, const char *home, struct git_targets *targets);
/* The system's config, the user's, and what git's variables add. */
MUST_USE bool git_read_user_targets(const char *home, struct git_targets *targets);

/* The guard surveys a nested repository only when something in it is written. So what the config
 * of such a repository names outside it is added to the user's targets here. */
void git_add_nested_targets(struct policy *policy, const char *config,
                            const struct git_targets *targets);

/* What those share. */
struct targets_reader {
    const char *home;
    struct git_targets *targets;
    struct strv files; /* grows while it is read */
    bool short_of_resources;
};

/* Takes one setting. `file` is NULL for one that comes from a variable, and `value` may be NULL. */
void targets_reader_take(struct targets_reader *reader, const char *file, const char *key,
                         const char *value);
/* Reads and frees `files`. */
MUST_USE bool targets_reader_finish(struct targets_reader *reader);
/* Returns whether it was new, and the list had room. */
bool git_target_add(struct strv *list, const char *path);
