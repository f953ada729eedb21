/* What is placed in the closed view for the user's tools, as data/tools.json says: their
 * installations, their settings less secrets, and their caches. */
#pragma once

#include "host/settings/resolve.h"
#include "lib/policy/policy.h"

enum placement_kind {
    PLACED_SHOWN,    /* the host's file or tree, read-only */
    PLACED_LINK,     /* a symbolic link of the host's, on the way to another placement */
    PLACED_COPY,     /* a settings file less its secrets, which placements_refresh() writes */
    PLACED_CACHE,    /* the host's tree, with what the command writes kept apart from it */
    PLACED_OWN,      /* a directory that starts empty, is writable and lasts between runs */
    PLACED_UNSHARED, /* the same, over a part of a cache in which the host's tool keeps tokens */
};

struct placement {
    enum placement_kind kind;
    /* Where the command finds it, which is where the host has it. No directory above it is a
     * link. All but PLACED_OWN exist on the host. */
    char *path;
    bool is_directory;
    const char *tool; /* its entry in tools.json, or "PATH" or "command" */
    char *target;     /* PLACED_LINK: the text of the link */
    /* PLACED_COPY, PLACED_CACHE and PLACED_OWN: where it is kept, relative to the workspace's
     * home. For a path in the home that is the same place, so a copy there needs no mount. */
    char *kept;
    /* PLACED_COPY, for placements_refresh(): the real file, its format and its version. */
    char *source;
    const char *format;
    uint64_t version;
};

/* Zero-initialise it. A directory comes before what is beneath it. */
struct placements {
    struct placement *items;
    size_t count;
};

#define autoplacements __attribute__((cleanup(placements_free)))
#define for_each_placement(item, list)                                                             \
    for (const struct placement *item = (list)->items;                                             \
         item && item < (list)->items + (list)->count; item++)

/* Lists what is placed for this policy and this process's environment, and changes nothing.
 * `command` is the command's first word, or NULL.
 *
 * Nothing is listed in the workspace or under a write grant, or for what a link that a sandbox
 * may have made leads to. Nothing that is shown holds the home. A deny rule wins over a placement,
 * but for the default deny of a credential store at or above a PLACED_COPY. */
void placements_find(const struct policy *policy, struct resolver *resolver, const char *command,
                     struct placements *list);

/* Brings the copies in the workspace's home, which `home` is open on, up to date, and removes
 * those whose source is gone. It follows no link in there. `record` is a file that no sandbox can
 * write, one for each home. A copy that the command changed stays until its source changes. */
MUST_USE int placements_refresh(const struct policy *policy, const struct placements *list,
                                int home, const char *record, struct error *err);

void placements_free(struct placements *list);

/* Adds the path of each settings file whose copy lacks a secret. */
void placements_list_filtered(const struct policy *policy, struct strv *paths);
