#include "host/settings/record.h"

#include "host/settings/dirs.h"
#include "lib/base/hash.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

enum {
    MOST_CACHE_BYTES = 256 << 20,
    /* Longer than one tick of the kernel's clock, and of a filesystem that counts in seconds. */
    FINE_TICK_MS = 20,
    COARSE_TICK_MS = 2000,
};

int record_append(const char *path, const struct buf *bytes, struct error *err)
{
    autofree char *directory = path_parent(path);
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    /* One appending write, so that runs which start together lose nothing. */
    autoclose int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || write_all(fd, bytes->data, bytes->len) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}

/* A cache ends in this, so it needs neither a lock nor a flush: a torn one is not used. */
static uint64_t checksum(const char *bytes, size_t len)
{
    return hash_bytes(hash_bytes(HASH_START, BAWN_VERSION, sizeof BAWN_VERSION), bytes, len);
}

void cache_write(const char *path, const struct buf *content)
{
    autofree char *directory = path_parent(path);
    struct error ignored;
    if (!settings_may_keep(directory) || make_directories(directory, 0700, &ignored) < 0)
        return;
    uint64_t sum = checksum(content->data, content->len);
    autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 &&
        (write_all(fd, content->data, content->len) < 0 || write_all(fd, &sum, sizeof sum) < 0 ||
         ftruncate(fd, (off_t)(content->len + sizeof sum)) < 0))
        (void)unlink(path);
}

void cache_read(const char *path, struct buf *content)
{
    uint64_t sum = 0;
    if (!read_regular(path, MOST_CACHE_BYTES, content) || content->len < sizeof sum) {
        buf_free(content);
        return;
    }
    size_t len = content->len - sizeof sum;
    memcpy(&sum, content->data + len, sizeof sum);
    buf_truncate(content, sum == checksum(content->data, len) ? len : 0);
}

static int64_t in_ms(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

uint64_t change_stamp(const struct stat *status)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
    struct timespec changed = status->st_ctim;
    if (llabs(in_ms(now) - in_ms(changed)) < (changed.tv_nsec ? FINE_TICK_MS : COARSE_TICK_MS))
        return 0;
    const uint64_t parts[] = {status->st_ino, (uint64_t)changed.tv_sec, (uint64_t)changed.tv_nsec};
    return hash_bytes(HASH_START, parts, sizeof parts) | 1;
}
