/* What the closed view has where. Read rules then hide within what it shows of the host.
 * host/home/closed_view.h fills it in. Paths are real paths. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stddef.h>

enum area_kind {
    AREA_ABSENT,
    AREA_HOST,    /* the host's own file or tree */
    AREA_LINK,    /* a link of the host's, whose text is `source` */
    AREA_PRIVATE, /* empty at the start, and gone at the end */
    AREA_HOME,    /* the workspace's own, at `source`; only its dot names are writable */
    AREA_OWN,     /* a writable directory of that home, at `source` */
    AREA_CACHE,   /* the same, with the host's tree beneath it */
    /* A settings file less its secrets: read-only from `source`, or else a file of the home */
    AREA_COPY,
};

struct area {
    enum area_kind kind;
    const char *path;
    const char *source;
    const char *reason; /* why it is there, for people */
    bool is_directory;
};

/* Zero-initialised, it is the open view: all of the host. */
struct layout {
    /* The directory in bawn's state that holds the workspace's home. NULL in the open view. */
    char *store;
    struct area *areas; /* in the order of strcmp(), so a directory comes before its contents */
    size_t count;
    size_t longest; /* of their paths */
};

/* The deepest area that holds the path. Never NULL. */
const struct area *layout_find(const struct layout *layout, const char *path);
/* Whether the command finds the host's own content at the path, unless a rule hides it. */
bool layout_shows_host(const struct layout *layout, const char *path);
/* Whether some area lies strictly beneath the directory. */
bool layout_has_below(const struct layout *layout, const char *directory);
/* The area that keeps a write to the path for this workspace alone, or NULL. */
const struct area *layout_keeps(const struct layout *layout, const char *path);

/* Where bawn's state has the file that the command finds at the path, or NULL. Caller frees. */
MUST_USE char *layout_stored_path(const struct layout *layout, const char *path);

/* Copies the area in, in place of any at its path. */
void layout_put(struct layout *layout, const struct area *area);
void layout_free(struct layout *layout);

#define for_each_area(item, layout)                                                                \
    for (const struct area *item = (layout)->areas;                                                \
         item && item < (layout)->areas + (layout)->count; item++)
