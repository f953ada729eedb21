/* A file in a grant may have another name outside, as those that pnpm and uv link from their stores
 * do. Before it is changed, its name in the grant gets a copy of its own. So does a name in a
 * folder that undo leaves out, before a write. */
#pragma once

#include "lib/base/macros.h"

#include <jansson.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>

struct call;
struct place;

/* The files whose names are all in the grants. */
struct hard_links {
    pthread_mutex_t lock;
    json_t *inside; /* a set */
    bool counted;   /* those from before the run are in it; that takes a walk */
};

/* Notes that the command has given a second name to a file that had one. */
void hard_links_note(struct hard_links *links, const struct stat *file);
/* For a regular file that has several names or has lost the one that it was opened by, and whose
 * change is allowed. Returns 0 to go ahead with the place, which may hold a new object by then. */
MUST_USE long hard_links_separate(struct call *call, struct place *place, const struct stat *file,
                                  bool changes_content);
/* Gives a name in the directory to a whole copy of the file. `flags` are those of renameat2(). */
MUST_USE long hard_links_copy(const struct call *call, int object, int directory, const char *name,
                              unsigned flags);
/* Writes the regular file `from` into the file that is mounted at `to`, and removes it. */
MUST_USE long copy_onto_mount(const struct call *call, const struct place *from,
                              const struct place *to);
