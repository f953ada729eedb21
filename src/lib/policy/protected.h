/* The built-in names that something outside the sandbox would run, from data/protected.json. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stddef.h>

/* Where a name is protected. */
enum anchor {
    ANCHOR_PROJECT, /* the workspace, the starting directory, their ancestors, and home */
    ANCHOR_HOME,
    ANCHOR_CONFIG, /* ~/.config and $XDG_CONFIG_HOME */
    ANCHOR_DATA,   /* ~/.local/share and $XDG_DATA_HOME */
    ANCHOR_NONE,   /* nowhere: it is only reported */
};

struct protected_name {
    const char *name; /* relative and folded; covers what is beneath it */
    const char *reason;
    enum anchor anchor;
    bool not_in_home; /* ANCHOR_PROJECT: the tool keeps its state under this name there */
    bool configures_tool;
};

/* A directory of the home to which a variable can give another place. */
struct moved_directory {
    const char *name;
    const char *variable;
};

/* Both end with a NULL name. */
extern const struct protected_name protected_names[];
extern const struct moved_directory moved_directories[];
/* Whether an agent, an editor or bawn reads it, as against a shell, git or the login session. */
bool protected_configures_tool(const struct protected_name *name);

/* The names of the checker's judged copies start with this. */
#define COPY_PREFIX ".bawn-copy-"

/* The spelling that a path shares with its aliases on a filesystem that ignores case. It has the
 * same number of components. The caller frees it. */
MUST_USE char *protected_fold(const char *path);

/* For a folded path relative to a grant: why it is a reported name, or NULL. */
const char *protected_reported(const char *relative);
/* Whether a relative path is at, above or beneath a name that is protected in a run that starts in
 * the directory above that name. */
bool protected_in_project(const char *relative);
/* Whether a folded path leads through a folder of dependencies. */
bool protected_in_dependency(const char *path);
/* Whether a directory of this folded name can turn its entries into reported names. */
bool protected_is_container(const char *name);
