/* Whole-file and whole-buffer I/O. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>

/* These two return -1 with errno set; reading more than `limit` bytes is EFBIG. */
MUST_USE int write_all(int fd, const void *bytes, size_t len);
MUST_USE int read_all(int fd, size_t limit, struct buf *out);

/* Appends the file's content to `out`. err->code is ENOENT for a missing file. */
MUST_USE int read_file(int directory, const char *path, size_t limit, struct buf *out,
                       struct error *err);
/* Appends up to `limit` bytes of a regular file. False for anything else; it never blocks. */
bool read_regular(const char *path, size_t limit, struct buf *out);
/* Writes to a file that exists, such as a control file of the kernel's. */
MUST_USE int write_control(int directory, const char *path, const char *text, struct error *err);
/* Creates or replaces a file so that a crash leaves either the old content or the new. */
MUST_USE int replace_file(const char *path, const void *bytes, size_t len, mode_t mode,
                          struct error *err);
/* A file in memory with this content, open at its start; or -1 with errno set. */
MUST_USE int memory_file(const char *name, const void *bytes, size_t len);

/* "/proc/self/fd/N", for calls that take only a path. */
struct fd_path {
    char text[32];
};
struct fd_path fd_path(int fd);

static inline bool same_inode(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* mkdir -p */
MUST_USE int make_directories(const char *path, mode_t mode, struct error *err);

/* The absolute `path` with symbolic links resolved as far as it exists, dangling ones too, and the
 * rest cleaned. The caller frees it. */
MUST_USE char *real_path(const char *path);

/* Milliseconds on the monotonic clock. */
int64_t now_ms(void);
uint64_t nanoseconds(struct timespec time);
uint64_t wall_clock_ns(void);

/* openat() that follows no link and closes on exec. What it creates is private. `resolve` has
 * further RESOLVE_ flags. */
MUST_USE int open_without_links(int directory, const char *path, int flags, unsigned resolve);
/* Opens a regular file by a path with no link in it, and never waits. -1 with errno otherwise. */
MUST_USE int open_real_file(const char *real, int flags);
MUST_USE bool read_real_file(const char *real, size_t limit, struct buf *content);
/* Whether some process has the file open for writing. */
bool is_being_written(const char *real);
/* The same, for a descriptor that only reads, or -1. Close it soon: writers wait until then. */
bool has_writer(int fd);
/* Whether the file was made before this time (ns). False if its filesystem does not tell. */
bool was_born_before(const char *real, uint64_t time);
