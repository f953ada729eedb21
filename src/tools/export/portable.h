/* A policy as a settings document that can be committed and loaded on another machine. */
#pragma once

#include "tools/export/export.h"

/* NULL if the target enforces this rule; else why it does not, for export_unexpressed(). */
typedef const char *export_filter(const struct rule *rule);

/* The rules that pass `filter`, in bawn's format and as one layer, which allows no more than the
 * policy does. Defaults are left out, since the bawn that loads it adds its own. So are the
 * rules that export_portable() objects to; they and those that `filter` rejects are named in
 * `result`. A secret keeps its name and hosts and loses its `source`. The caller owns the result.
 * `concerns`, unless NULL, picks the keys that are looked at. A NULL `filter` passes all. */
MUST_USE json_t *export_settings(const struct policy *policy, bool (*concerns)(enum key key),
                                 export_filter *filter, struct export_result *result);

/* For any format: NULL, or why a rule must stay out of an export. It may hold a secret, or it is
 * an allow that a higher layer overrules and that would take effect once layers are merged. */
const char *export_portable(const struct policy *policy, const struct rule *rule);

/* An absolute path or glob as "." or "./x" in the workspace, "~" or "~/x" in home, or else as it
 * is. The caller frees it. */
MUST_USE char *export_path(const struct policy *policy, const char *path, bool glob);

/* Whether the target should let the agent write to its project. That is so, short of --read-only,
 * when the export is made outside any workspace. */
bool export_workspace_is_writable(const struct policy *policy);

/* The keys that `bawn run` enforces inside a container, where something else has the network. */
bool export_guard_holds(enum key key);

/* Sets the member at a dotted place, making the objects on the way, unless it is there. Takes
 * `value`, and returns what the place holds. */
json_t *export_put(json_t *root, const char *place, json_t *value);
/* Adds to the list at such a place, unless the list has its equal. Takes `value`. */
void export_append(json_t *root, const char *place, json_t *value);
/* Sets a member of an object from a rule of KEY_SET_ENV. */
void export_set_variable(json_t *variables, const struct rule *rule);
