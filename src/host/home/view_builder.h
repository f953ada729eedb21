/* What the parts of the closed view share while its layout is worked out. */
#pragma once

#include "host/settings/resolve.h"
#include "lib/policy/policy.h"

struct view_builder {
    struct policy *policy;
    struct layout *layout;
    struct resolver resolver;
};

/* Adds an area. `source` may be NULL. */
void view_put(struct view_builder *builder, enum area_kind kind, const char *path,
              const char *source, const char *reason);
/* Whether a real path is in a part that is the host's own. */
bool view_shows(const struct view_builder *builder, const char *real);
/* Shows the host's file or tree at a real path, unless it is shown already or does not exist. */
void view_show_real(struct view_builder *builder, const char *real, const char *reason);
/* Shows the links that a clean absolute path passes through. */
void view_show_links(struct view_builder *builder, const char *path, const char *reason);
/* Both: the links, and what they lead to. */
void view_show(struct view_builder *builder, const char *path, const char *reason);

/* The parts, in their order. */
void view_add_system(struct view_builder *builder);
void view_add_home(struct view_builder *builder);
MUST_USE int view_add_rules(struct view_builder *builder, struct error *err);
/* These two need to know all else that is shown. */
void view_add_denied(struct view_builder *builder);
void view_add_granted_directories(struct view_builder *builder);
