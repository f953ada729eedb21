/* One file, or the command line, on its way into the policy. Every reader adds its rules through
 * here, so paths, hosts, trust and messages work alike in all formats. A `place` may also be a
 * flag. */
#pragma once

#include "host/settings/loader.h"
#include "host/settings/place.h"
#include "lib/documents/document.h"

struct source {
    struct loader *loader;
    enum layer layer;
    const char *file;                /* NULL for flags */
    const struct document *document; /* NULL for flags */
    const char *base;                /* where relative paths start; NULL for the workspace */
    bool foreign;                    /* another tool's file, which may have keys newer than bawn */
    bool untrusted;                  /* it only narrows */
    bool enclosing;              /* of a project around the workspace, so no trust changes that */
    bool muted;                  /* it adds no rule and no remark */
    enum settings_format format; /* of a file that the user named */
};

/* Reads source->file into `document`, records it as loaded, and protects it even if it is absent.
 * Returns as document_read() does. */
MUST_USE int source_open(struct source *source, enum document_need need, struct document *document,
                         struct error *err);
/* Marks an open file of the workspace as untrusted unless `bawn trust` recorded its content. */
void source_check_trust(struct source *source);
/* Whether --settings names this file too, which then counts only there. */
bool source_is_named(const struct source *source);

/* Takes the rule, whose origin it fills in. An untrusted source's is dropped unless it narrows. */
MUST_USE int source_commit(const struct source *source, const char *place, struct rule *rule,
                           struct error *err);
/* Adds the rules for one value, given as text. `detail` may be NULL and stays the caller's. */
MUST_USE int source_add(const struct source *source, enum key key, const char *place,
                        const char *text, json_t *detail, struct error *err);
/* The same for each of a list that ends in NULL. */
MUST_USE int source_add_each(const struct source *source, enum key key, const char *place,
                             const char *const *texts, struct error *err);
/* For a path; `literal` says that it is never a glob. */
MUST_USE int source_add_path(const struct source *source, enum key key, const char *place,
                             const char *text, bool literal, json_t *detail, struct error *err);
MUST_USE int source_add_host(const struct source *source, enum key key, const char *place,
                             const char *text, json_t *detail, struct error *err);
/* The clean absolute form of a path that is never a glob, or NULL. The caller frees it. */
MUST_USE char *source_path(const struct source *source, const char *place, const char *text,
                           struct error *err);
/* Grants writing everywhere, which the run then needs `--allow-weaker filesystem` for. */
MUST_USE int source_add_full_access(const struct source *source, const char *place,
                                    struct error *err);

/* Puts "FILE:LINE: PLACE" before the error. */
void source_locate(const struct source *source, const char *place, struct error *err);
#define fail_located(source, place, err) (source_locate(source, place, err), -1)
#define fail_at(source, place, err, ...)                                                           \
    (error_set(err, 0, __VA_ARGS__), fail_located(source, place, err))

/* A line for `bawn policy`, and one for the start of every run. */
void source_note(const struct source *source, const char *place, const char *text);
void source_warn(const struct source *source, const char *place, const char *text);
/* The same for a key that the file's own tool ignores too, which `bawn check` reports. */
void source_note_ignored(const struct source *source, const char *place, const char *text);
void source_warn_ignored(const struct source *source, const char *place, const char *text);
/* Refuses the text of a deny if it has a stray space, a backslash or the like. */
MUST_USE int source_check_spelling(const struct source *source, const char *place, const char *text,
                                   struct error *err);
/* An error, since the key may be a rule. One that has no meaning on Linux is only noted. */
MUST_USE int source_unknown(const struct source *source, const char *place, const char *name,
                            const struct strv *known, struct error *err);
/* Refuses a top-level key of another tool's file that is one slip away from one of `names`, which
 * ends in NULL: all that it holds would be ignored. */
MUST_USE int source_check_slips(const struct source *source, const char *const *names,
                                struct error *err);
/* Refuses a key that occurs twice at or beneath `prefix`, since one of its values would be lost. */
MUST_USE int source_check_repeats(const struct source *source, const char *prefix,
                                  struct error *err);
