/* From flags, files and defaults to one policy. */
#pragma once

#include "lib/agents/agent_files.h"
#include "lib/policy/policy.h"

/* The origin.key of the defaults that other modules know. */
#define ORIGIN_WORKSPACE "workspace"
#define ORIGIN_GIT_DIRECTORY "git directory of the workspace"
#define ORIGIN_SHELL_HISTORY "shell history"
#define ORIGIN_SECRET_NAME "secret-looking variable"
/* The origin.file of the rules in settings_request.document. */
#define ORIGIN_INLINE_FILE "inline.json"

/* In the home directory. */
#define SRT_SETTINGS_FILE ".srt-settings.json"

/* What other tools refuse as the private network. Ends in NULL. */
extern const char *const settings_private_ranges[];

enum settings_base {
    /* bawn's defaults, the user's file and the workspace's. */
    BASE_BAWN,
    /* sandbox-runtime's: nothing writable, hidden or removed unless a named file says so, its
     * mandatory denies, and paths relative to the current directory. Managed settings apply. */
    BASE_SRT,
};

enum settings_format {
    FORMAT_DETECT,
    FORMAT_BAWN, /* and sandbox-runtime's, of which it is a superset */
    FORMAT_CLAUDE,
    FORMAT_CODEX,
};

/* One rule flag. The value is borrowed; a switch has "true" or "false". */
struct settings_flag {
    enum key key;
    const char *value;
};

/* Zero-initialise it: that asks for the policy of a plain `bawn run`. */
struct settings_request {
    enum settings_base base;
    struct strv files;    /* --settings */
    struct strv tools;    /* --from: claude, codex or codex:PROFILE */
    struct strv profiles; /* --profile */
    struct settings_flag *flags;
    size_t flag_count;
    bool takes_no_flags; /* the command has no rule flags to offer */
    /* The rest is borrowed, and may be NULL. */
    const char *workspace; /* --workspace */
    const char *document;  /* settings as text in bawn's format, read after `files` */
    const char *etc;       /* stands for /etc. No flag or variable sets it */
};

void settings_request_add(struct settings_request *request, enum key key, const char *value);
/* Whether it names no file, tool, profile, workspace or rule. */
bool settings_request_is_plain(const struct settings_request *request);
void settings_request_free(struct settings_request *request);

/* Fills a zeroed policy, or leaves it zeroed. It reads the current directory and the environment,
 * and changes nothing on disk. The caller shows policy->warnings. */
MUST_USE int settings_load(const struct settings_request *request, struct policy *policy,
                           struct error *err);

/* Fails as settings_load() would if the managed settings are broken. */
MUST_USE int settings_check_managed(struct error *err);
bool settings_has_profile(const char *name);

/* What a run needs on disk: agents' state, the directory of an automatic events file, and the
 * record of hidden files. Call it once, before own_home_prepare(). It may add warnings. */
void settings_prepare_run(struct policy *policy);

/* Reads one file with no defaults, trust or locks, as if it stood in `layer`. Paths start at the
 * workspace of the current directory, or where the file's own tool starts them; for Claude Code,
 * LAYER_WORKSPACE is a repository's scope. Keys that have no effect there are in policy->notes.
 * *format is replaced by the format that was detected. */
MUST_USE int settings_load_file(const char *path, enum layer layer, enum settings_format *format,
                                struct policy *policy, struct error *err);
