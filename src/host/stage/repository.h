/* The git directories that a stage has touched. */
#pragma once

#include "host/stage/scan.h"

/* The changes from `first` up to `end` are inside. */
struct repository {
    const struct changes *changes;
    size_t first;
    size_t end;
    size_t tree;
    char *path;    /* absolute */
    char *prefix;  /* within its tree: "" or such as "sub/.git/" */
    bool diverged; /* some of its changes are `by_git` */
};

/* Zero-initialise it. It points into the changes. */
struct repositories {
    struct repository *items;
    size_t count;
};

#define autorepositories __attribute__((cleanup(repositories_free)))

void repositories_find(const struct store *store, const struct changes *changes,
                       struct repositories *found);
void repositories_free(struct repositories *found);

/* Where the user has used a repository too, its refs and index cannot be applied as files. This
 * sets `by_git` for those, in place of `conflict`. */
void repositories_mark(const struct store *store, struct changes *changes);

/* Whether a path in a git directory is part of its refs, their logs or an index. */
bool git_file_is_state(const char *name);
/* Whether it is an index, or a part of one. */
bool git_file_is_index(const char *name);
