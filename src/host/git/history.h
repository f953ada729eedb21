/* Private to the files behind versions.h: asks git for the versions of a path, and keeps the
 * record. */
#pragma once

#include "host/git/run.h"
#include "host/git/versions.h"
#include "lib/base/mem.h"

#include <sys/stat.h>

enum {
    MOST_FILE_BYTES = 64 << 20
};

/* Each change is ":MODE MODE ID ID STATUS", a NUL, its path and a NUL. */
#define RAW_CHANGES "--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff"
#define LOG "log", "--ignore-missing", "--format=", "--root", "-c", RAW_CHANGES

#define GIT(versions, input, output, ...) history_git(versions, TEXTS(__VA_ARGS__), input, output)

struct removed_file {
    char *path;
    mode_t mode;
    struct buf content;
};

bool history_git(const struct git_versions *versions, const char *const *arguments,
                 const struct buf *input, struct buf *output);
const char *history_name(const struct git_versions *versions, const char *path);
/* Adds the lines for --stdin that exclude the history of the noted tips. */
void history_exclude(const struct git_versions *versions, struct buf *lines);
/* "ID PATH", or NULL. The caller frees it. */
char *history_version(const struct git_versions *versions, const char *name,
                      const struct buf *content);
/* An object from each version to whether the work tree held it. */
json_t *history_read_record(const struct git_versions *versions);
bool history_record(const struct git_versions *versions, bool held, const char *version);
/* Adds each version that the changes lead to, if its mode starts with `mode`. */
void history_parse(const struct buf *changes, const char *mode, struct strv *found);
/* The versions at or beneath `name` in the history of the noted tips, newest first. */
void history_list(const struct git_versions *versions, const char *name, const char *mode,
                  struct strv *found);
bool history_has(const struct git_versions *versions, const char *version);

/* Frees what was remembered. See git_versions_end() for `restored`. */
void removed_end(struct git_versions *versions, struct strv *restored);
