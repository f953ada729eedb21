#include "host/stage/baseline.h"

#include "host/stage/record.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <time.h>

enum {
    AT_DIGEST = IDENTITY_NUMBERS,
    AT_CHANGED,
    AT_CLOSED,
    ENTRY_NUMBERS,
};

/* The time is the text of a link, which appears whole and needs no sync. */
int baseline_begin_run(const struct store *store, struct error *err)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    autofree char *text = xasprintf("%ju", (uintmax_t)nanoseconds(now));
    if (symlinkat(text, store->directory, STORE_RUNNING) < 0 && errno != EEXIST)
        return fail_errno(err, "cannot write to the stage in %s", store->path);
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct baseline_entry *)left)->path,
                  ((const struct baseline_entry *)right)->path);
}

int baseline_load(const struct store *store, struct baseline *baseline, struct error *err)
{
    autobuf struct buf since = {0};
    if (read_content(store->directory, STORE_RUNNING, S_IFLNK, PATH_MAX, &since) == 0 &&
        !parse_uint(buf_text(&since), UINT64_MAX, &baseline->since))
        return store_damaged(store, STORE_RUNNING, err);
    if (store_read(store, "baseline", &baseline->bytes, err) < 0)
        return -1;
    struct cursor cursor = cursor_over(baseline->bytes.data, baseline->bytes.len);
    while (cursor.left > 0) {
        uint64_t numbers[ENTRY_NUMBERS];
        const char *path = NULL;
        if (!record_next(&cursor, numbers, ENTRY_NUMBERS, &path))
            return store_damaged(store, "baseline", err);
        baseline->entries =
            array_grow(baseline->entries, baseline->count, sizeof *baseline->entries);
        baseline->entries[baseline->count++] = (struct baseline_entry){
            .path = path,
            .file = {identity_from_numbers(numbers), numbers[AT_DIGEST], numbers[AT_CHANGED] != 0,
                     numbers[AT_CLOSED] != 0},
        };
    }
    if (baseline->count > 0)
        qsort(baseline->entries, baseline->count, sizeof *baseline->entries, compare_entries);
    return 0;
}

const struct original *baseline_find(const struct baseline *baseline, const char *path)
{
    if (baseline->count == 0)
        return NULL;
    const struct baseline_entry *entry =
        bsearch(&(struct baseline_entry){.path = path}, baseline->entries, baseline->count,
                sizeof *baseline->entries, compare_entries);
    return entry ? &entry->file : NULL;
}

void baseline_free(struct baseline *baseline)
{
    buf_free(&baseline->bytes);
    free(baseline->entries);
    *baseline = (struct baseline){0};
}

void baseline_add(struct buf *records, const char *path, const struct original *file)
{
    uint64_t numbers[ENTRY_NUMBERS];
    identity_to_numbers(&file->identity, numbers);
    numbers[AT_DIGEST] = file->digest;
    numbers[AT_CHANGED] = file->changed;
    numbers[AT_CLOSED] = file->closed;
    record_add(records, numbers, ENTRY_NUMBERS, path);
}

int baseline_save(const struct store *store, const struct buf *records, struct error *err)
{
    autobuf struct buf stored = {0};
    if (store_read(store, "baseline", &stored, err) < 0)
        return -1;
    bool same =
        stored.len == records->len && memcmp(buf_text(&stored), buf_text(records), stored.len) == 0;
    if (!same && store_write(store, "baseline", records, true, err) < 0)
        return -1;
    return store_unlink(store, STORE_RUNNING, err);
}
