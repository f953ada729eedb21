/* The readers. Each takes an open source. */
#pragma once

#include "host/settings/formats/fields.h"

MUST_USE int bawn_format_read(const struct source *source, struct error *err);
/* Each reads `value` as a setting of bawn's format: by its name there, or by its key. */
MUST_USE int bawn_setting_read(const struct source *source, const char *name, const char *place,
                               json_t *value, struct error *err);
MUST_USE int bawn_key_read(const struct source *source, enum key key, const char *place,
                           json_t *value, struct error *err);
/* One entry of a key of type OBJECT. */
MUST_USE int object_read(const struct source *source, enum key key, const char *place,
                         json_t *value, struct error *err);

/* The members of one entry of `agents`. */
extern const struct field agent_fields[];
/* Completes a checked entry with its two directories, and adds the rules that it implies. */
MUST_USE int agent_read(struct source source, const char *place, json_t *agent, struct error *err);

/* Whether a JSON file is Claude Code's rather than bawn's. */
bool claude_recognises(const struct source *source);
/* One file by itself, and all that the tool would read. */
MUST_USE int claude_read_file(const struct source *source, struct error *err);
/* Those of the open files in `named` that have its format stand for its --settings. The list ends
 * in one that is zeroed. */
MUST_USE int claude_read_all(struct loader *loader, const struct source *named, struct error *err);
MUST_USE int codex_read_file(const struct source *source, struct error *err);
/* `profile` may be NULL. */
MUST_USE int codex_read_all(struct loader *loader, const char *profile, struct error *err);

/* Whether a key of this name, wherever it stands, concerns only macOS or Windows. */
bool setting_is_for_other_systems(const char *name);
