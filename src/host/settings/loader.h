/* What the parts of settings/ share while a policy is being loaded. */
#pragma once

#include "host/settings/resolve.h"
#include "host/settings/settings.h"

enum {
    MOST_NOTES = 200,
};

struct loader {
    const struct settings_request *request;
    struct policy *policy;
    struct resolver resolver;
    const char *etc;
    char *git_directory; /* the workspace's own, wherever it is; NULL outside git */
    char *git_common;    /* what that shares with other work trees; else the same */
    bool git_links_back; /* it lies elsewhere, and names the workspace as its work tree */
    bool alone;          /* one file is being read by itself, so trust plays no part */
    bool grant_replaced; /* a named file says what is writable, in place of the workspace */
    /* The locks of another tool's managed settings, and those files, whose rules they spare. */
    bool tool_locks_domains;
    bool tool_locks_reads;
    struct strv tool_managed;
    /* What lasts until the load ends. */
    struct strv strings;
    struct document **documents;
    size_t document_count;
};

/* The loader owns what these two return. The document is zeroed. */
const char *loader_keep(struct loader *loader, char *text);
struct document *loader_document(struct loader *loader);

/* Adds a default for a clean absolute path, which is never a glob. `name` says what it is for. */
struct rule *add_default_path(struct loader *loader, enum key key, const char *name,
                              const char *path);
/* The same for a read deny that no flag reopens. */
void hide_for_good(struct loader *loader, const char *name, const char *path);
/* Adds a default of type NAME, ASSIGNMENT or TEXT. */
struct rule *add_default(struct policy *policy, enum key key, const char *name, const char *text);
void add_note(struct strv *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* The steps of a load, in their order. */
MUST_USE int workspace_find(struct loader *loader, struct error *err);
MUST_USE int flags_read(struct loader *loader, struct error *err);
MUST_USE int locks_apply(struct loader *loader, struct error *err);
void defaults_add(struct loader *loader);
void stores_hide(struct loader *loader);
void secret_files_hide(struct loader *loader);
void variables_scrub(struct loader *loader);
MUST_USE int links_check(struct loader *loader, struct error *err);
MUST_USE int policy_finish(struct loader *loader, struct error *err);
MUST_USE int git_state_read(struct loader *loader, struct error *err);

/* The parts of policy_finish(). */
MUST_USE int root_rules_rewrite(struct policy *policy, struct error *err);
MUST_USE int masks_settle(struct loader *loader, struct error *err);

/* Frees what the loader holds, and after a failure its policy too. Returns `result`. */
int loader_end(struct loader *loader, int result);

/* Whether a directory above the workspace could be the workspace of another run. */
bool workspace_may_enclose(const struct policy *policy, const char *directory);

/* The parts of settings_prepare_run(). */
void secret_files_record(struct policy *policy);
void agents_prepare(struct policy *policy);

/* Adds the *.json files of a directory, in order, without dot files. A missing one is empty. */
MUST_USE int list_drop_ins(const char *directory, struct strv *paths, struct error *err);
/* A new name under the state directory for `"events": "auto"`. The caller frees it. */
MUST_USE char *automatic_events_path(const struct policy *policy);

/* Weakest first. */
#define BOUNDARY_NAMES "landlock native container gvisor vm"
