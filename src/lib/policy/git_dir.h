/* What the names in a git directory mean, and which contents run nothing. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/phrase.h"

#include <stdbool.h>

enum {
    GIT_INDEX_MOST_BYTES = 64 << 20,
};

/* The entries by which git recognises a directory. Their type does not matter. */
enum git_mark {
    MARK_HEAD = 1 << 0,
    MARK_OBJECTS = 1 << 1,
    MARK_REFS = 1 << 2,
    MARK_COMMONDIR = 1 << 3,
    MARK_WORKTREES = 1 << 4,
    MARK_END = 1 << 5,
};

const char *git_mark_name(enum git_mark mark);
/* The mark that a folded name is, or 0. */
unsigned git_mark_of(const char *name);
/* Whether git would take hooks or settings from a directory with these marks. */
bool git_shape_is_complete(unsigned marks);

enum git_role {
    GIT_ORDINARY,
    GIT_HOOKS,       /* the directory */
    GIT_HOOK,        /* anything in it but samples and the next */
    GIT_FOUND_HOOKS, /* where a relative core.hooksPath leads in a repository about to be made */
    GIT_REMOTES,     /* `remotes` or `branches`, whose files define remotes as the config does */
    GIT_REMOTE,      /* one of those files */
    GIT_TODO,        /* what a paused rebase or cherry-pick goes on with, or its directory */
    GIT_LFS_HOOK,    /* this one and those below are judged by their content */
    GIT_CONFIG,
    GIT_COMMONDIR,
    GIT_POINTER, /* .git itself */
};

static inline bool git_role_has_content(enum git_role role)
{
    return role >= GIT_LFS_HOOK;
}

/* The role of a folded path relative to a git directory. */
enum git_role git_role_of(const char *relative);

/* The names of the files with that role; ends in NULL. */
extern const char *const git_todo_names[];
/* The only commondir that git writes. */
#define GIT_COMMONDIR_TEXT "../..\n"

/* Whether this is empty, or exactly what some version of git-lfs installs under that name. */
bool git_hook_is_stock(const char *name, const struct buf *content);
/* The path in a `.git` file, which the caller frees; NULL unless it is one plain line. */
MUST_USE char *git_pointer_parse(const struct buf *content);
bool git_todo_runs_commands(const char *name, const struct buf *content);
