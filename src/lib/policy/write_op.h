/* The operations that a write verdict tells apart. */
#pragma once

enum write_op {
    WRITE_OPEN,     /* open for writing, whether or not it creates the file */
    WRITE_TRUNCATE, /* by path */
    WRITE_MKNOD,    /* mknod, or bind of a Unix socket */
    WRITE_MKDIR,
    WRITE_SYMLINK,
    WRITE_LINK,
    WRITE_RENAME,
    WRITE_EXCHANGE,
    WRITE_REMOVE,   /* unlink or rmdir */
    WRITE_METADATA, /* mode, owner, times, extended attributes */
};

enum {
    /* A path can be hidden, outside the grants and protected at once. */
    MOST_REMEDIES = 3,
};
