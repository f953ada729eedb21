/* A git directory's refs in the workspace and in the stage, read without git. */
#pragma once

#include "base/cursor.h"
#include "stage/scan.h"

#include <jansson.h>

/* A git directory that the stage has touched: the changes from `first` up to `end` are inside. */
struct repository {
    const struct changes *changes;
    size_t first;
    size_t end;
    size_t tree;
    char *path;   /* absolute */
    char *prefix; /* within its tree: "" or such as "sub/.git/" */
};

/* Adds the lines of a packed-refs file to an object of names and object IDs. */
void refs_parse_packed(struct cursor text, json_t *refs);
/* An object of names and object IDs. Symbolic refs have the value "ref: NAME". */
MUST_USE json_t *refs_read(const struct repository *repository, bool staged);
bool is_object_id(const char *text);
/* Opens a file of the git directory as one side has it. */
MUST_USE int repository_open(const struct repository *repository, const char *name, bool staged);
