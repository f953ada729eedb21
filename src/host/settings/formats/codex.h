/* Codex's configuration, merged as Codex merges it: tables by key, anything else by replacement. */
#pragma once

#include "host/settings/formats/formats.h"

enum {
    CODEX_MOST_FILES = 64,
};

struct codex {
    struct loader *loader;
    /* Lowest first. The first is no file: it stands for what Codex does when nothing is set. */
    struct source sources[CODEX_MOST_FILES];
    size_t count;
    const struct source *requirements; /* NULL if there are none */
    const char *root; /* of the project, if project_root_markers moves it from the workspace */
    const char *inline_profile; /* the name of a [profiles.NAME] table that was asked for */
    /* Tables are objects. Every other value is [index of its source, value]. */
    json_t *tree;
    /* If set, all other sources are muted. An untrusted file gets such a pass of its own, so that
     * it cannot displace what a trusted one denies. */
    const struct source *only;
};

/* A value, and the file that gave it. Both are NULL where there is none. */
struct codex_value {
    const struct source *source;
    json_t *json;
};

struct codex_value codex_leaf(const struct codex *codex, json_t *node);
/* `place` is dotted, and starts at `table`. */
struct codex_value codex_get(const struct codex *codex, json_t *table, const char *place);
void codex_merge(json_t *tree, json_t *table, size_t source_index);
/* Whether one of a list of patterns matches, in any case. */
bool codex_matches(json_t *patterns, const char *text);

/* Checks the types and the keys of what concerns the sandbox in one file. */
MUST_USE int codex_check(const struct source *source, struct error *err);

/* Each adds the rules of one part. `chosen` is the value that selects the mode or the profile. */
MUST_USE int codex_add_mode(const struct codex *codex, const struct source *chosen,
                            const char *place, const char *mode, struct error *err);
MUST_USE int codex_add_profile(const struct codex *codex, const struct source *chosen,
                               const char *name, struct error *err);
/* `network` is a profile's table, which may be NULL; `enabler` is the file that turns it on. */
MUST_USE int codex_add_network(const struct codex *codex, const struct source *enabler,
                               const char *enabled_at, const char *place, json_t *network,
                               struct error *err);
MUST_USE int codex_add_required_network(const struct codex *codex, struct error *err);
MUST_USE int codex_add_environment(const struct codex *codex, struct error *err);
