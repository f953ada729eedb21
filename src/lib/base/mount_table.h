/* The kernel's table of mounts, in the format of /proc/self/mountinfo. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/error.h"

/* Initialise it to zero. */
struct mount_table {
    struct mount_entry {
        const char *device;
        const char *root; /* within its filesystem */
        const char *point;
        const char *type;
        const char *options; /* of the filesystem */
    } * entries;
    size_t count;
    char *text;
};

/* Leaves out what has no place in a filesystem, such as a namespace. */
void mount_table_parse(struct cursor text, struct mount_table *table);
/* This process's. */
MUST_USE int mount_table_read(struct mount_table *table, struct error *err);
void mount_table_free(struct mount_table *table);
#define automounts __attribute__((cleanup(mount_table_free)))
