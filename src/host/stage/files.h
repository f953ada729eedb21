/* File operations for trees that a command has written, which follow no link. They return -1 with
 * errno set. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/strv.h"

#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

/* What tells one version of a file from another. All zero means that there is no file. Records
 * store it as it is (record.h). */
struct identity {
    uint64_t mode;
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* ns */
    uint64_t changed;  /* ns */
};

/* A missing name is no failure, and neither is a `directory` of -1. */
MUST_USE int identify(int directory, const char *name, struct identity *identity);
/* Ignores the change time, which a rename moves, and all of a directory but its inode. */
bool same_identity(const struct identity *left, const struct identity *right);
/* The type and the permissions that a stage carries: never set-user-ID or set-group-ID. */
mode_t plain_mode(uint64_t mode);

static inline bool mode_has_content(uint64_t mode)
{
    return S_ISREG(mode) || S_ISLNK(mode);
}

static inline bool same_bytes(const struct buf *left, const struct buf *right)
{
    return left->len == right->len && memcmp(buf_text(left), buf_text(right), left->len) == 0;
}

/* Whether a path is at or beneath one of the absolute paths; true for an empty list. */
bool path_is_selected(const char *path, const struct strv *paths);

/* Opens a relative path with no link in it, and never waits on a FIFO. */
MUST_USE int open_below(int directory, const char *path, int flags);
/* The directory that holds a relative path, as O_PATH. *name points into `path`. */
MUST_USE int open_parent(int directory, const char *path, const char **name);
/* For reading; anything but a regular file is EINVAL. */
MUST_USE int open_regular(int directory, const char *path);
/* For writing. The name must be free. */
MUST_USE int create_private(int directory, const char *name);
/* Appends a regular file's bytes or a link's text. More than `limit` is EFBIG. */
MUST_USE int read_content(int directory, const char *path, uint64_t mode, size_t limit,
                          struct buf *out);
/* 1 if two regular files or two links hold the same, else 0. */
MUST_USE int same_content(int left, const char *left_path, int right, const char *right_path,
                          uint64_t mode);
/* Tells whether a regular file or a link still holds what it held; 0 if it is too large or cannot
 * be read. It withstands accidents, not attacks: a collision made inside can only keep a staged
 * change from being applied. */
uint64_t digest_file(int directory, const char *name, const struct identity *file);
/* Fails with EEXIST instead of replacing. */
MUST_USE int rename_to_free_name(int from_parent, const char *from, int to_parent, const char *to);
