#include "host/undo/recorder.h"

#include "lib/base/directory.h"
#include "lib/base/hash.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/rebuildable.h"
#include "lib/policy/secret_file.h"

#include <fcntl.h>
#include <sys/file.h>

enum {
    SETTLE_MS = 150,
    MOST_PENDING = 2048,
    KNOWN_SLOTS = 1 << 15,
    PENDING = 1, /* in place of a version */
    MOST_DEPTH = 2048,
    PRUNE_AFTER_BYTES = 64 << 20,
    MOST_BATCH_BYTES = 32 << 10,
};

/* A path that has changed, and has no UNDO_AFTER yet. */
struct pending {
    char *path;
    int64_t due;
};

/* What is known of a path. One that was pushed out of its slot is only kept again. */
struct known {
    uint64_t path;
    uint64_t version; /* as the run left it, or PENDING */
    uint64_t inode;   /* at the last notice */
    int64_t noted;
    uint64_t linked; /* the offset that names its link in the store, if the last notice made one */
    bool is_shared;  /* it has an UNDO_SHARED record since it was last settled */
};

struct recorder {
    const struct policy *policy;
    const char *command;
    json_t *undoing;
    struct run_id id;
    uint64_t started;
    char *place;   /* of `directory` */
    int directory; /* -1 until the first change */
    int journal;
    uint64_t offset; /* of the next record */
    struct buf batch;
    uint64_t bytes;
    json_t *unsaved; /* by inode and size, the files whose content is nowhere else yet */
    struct losses losses;
    struct pending pending[MOST_PENDING]; /* a ring */
    size_t first;
    size_t count;
    struct known known[KNOWN_SLOTS];
};

struct recorder *recorder_new(const struct policy *policy, const char *command, json_t *undoing)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    recorder->policy = policy;
    recorder->command = command;
    recorder->undoing = undoing;
    recorder->directory = recorder->journal = -1;
    recorder->unsaved = json_object();
    return recorder;
}

static int write_small(int directory, const char *name, json_t *value)
{
    autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
    json_decref(value);
    autoclose int fd = openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 || !text ? -1 : write_all(fd, text, strlen(text));
}

/* A run that applies a stage has used its own name already if it also wrote in another grant. */
int recorder_begin(struct recorder *recorder)
{
    if (recorder->directory >= 0)
        return 0;
    const char *workspace = policy_place(recorder->policy);
    autofree char *runs = undo_store_path(workspace);
    struct run_id id = recorder->policy->run;
    struct error err;
    if (make_directories(runs, 0700, &err) < 0) {
        errno = err.code;
        return -1;
    }
    autoclose int top = open(runs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!id.text[0] || faccessat(top, id.text, F_OK, 0) == 0)
        id = run_id_new();
    autoclose int directory =
        mkdirat(top, id.text, 0700) < 0 ? -1 : openat(top, id.text, O_PATH | O_CLOEXEC);
    autoclose int journal =
        directory < 0 ? -1 : openat(directory, UNDO_JOURNAL, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    recorder->started = wall_clock_ns();
    if (journal < 0 || (flock(journal, LOCK_EX) < 0 && errno == EINTR) ||
        write_small(directory, "about",
                    json_pack("{si so so sI sO*}", "version", UNDO_VERSION, "workspace",
                              json_from_text(workspace), "command",
                              json_from_text(recorder->command), "started",
                              (json_int_t)recorder->started, "undoes", recorder->undoing)) < 0)
        return -1;
    recorder->id = id;
    recorder->place = path_join(runs, id.text);
    recorder->directory = steal_fd(&directory);
    recorder->journal = steal_fd(&journal);
    return 0;
}

/* What a full disk has not taken stays in the batch, and is written at the same place later. */
static int flush(struct recorder *recorder)
{
    struct buf *batch = &recorder->batch;
    while (batch->len > 0) {
        ssize_t written = write(recorder->journal, batch->data, batch->len);
        if (written < 0)
            return -1;
        buf_consume(batch, (size_t)written);
    }
    return 0;
}

static void add_record(struct recorder *recorder, uint64_t type, uint64_t time,
                       const struct identity *identity, const char *path)
{
    struct undo_record record = {type, time, *identity};
    size_t before = recorder->batch.len;
    record_add(&recorder->batch, &record, sizeof record, path);
    recorder->offset += recorder->batch.len - before;
    if (recorder->batch.len > MOST_BATCH_BYTES)
        (void)flush(recorder);
}

static uint64_t version_of(const struct identity *file)
{
    bool has_content = mode_has_content(file->mode);
    const uint64_t parts[] = {file->mode, has_content ? file->size : 0,
                              has_content ? file->modified : 0};
    return hash_bytes(HASH_START, parts, sizeof parts) | 2;
}

static struct known *slot_of(struct recorder *recorder, const char *path, uint64_t *hash)
{
    *hash = hash_bytes(HASH_START, path, strlen(path));
    return &recorder->known[(*hash ^ *hash >> 32) % KNOWN_SLOTS];
}

static void push(struct recorder *recorder, char *path, int64_t due)
{
    recorder->pending[(recorder->first + recorder->count++) % MOST_PENDING] =
        (struct pending){path, due};
}

/* The directory of the last path that was settled. The next one is mostly there too. */
struct holder {
    char *path;
    int fd;
};

static void holder_free(struct holder *holder)
{
    free(steal(holder->path));
    close_fd(&holder->fd);
}

#define autoholder __attribute__((cleanup(holder_free)))

static bool look_at(struct holder *holder, const char *path, struct identity *file)
{
    autofree char *above = path_parent(path);
    if (!holder->path || !streq(above, holder->path)) {
        holder_free(holder);
        *holder = (struct holder){steal(above), open_holder(path)};
    }
    return holder->fd < 0 || !path[1] ? identify_path(path, file) == 0
                                      : identify(holder->fd, path_name(path), file) == 0;
}

enum patience {
    WAIT_FOR_NOTHING,
    WAIT_FOR_WRITERS,
    WAIT_FOR_QUIET, /* also for a moment without a change */
};

static void settle_first(struct recorder *recorder, struct holder *holder, enum patience patience)
{
    autofree char *path = recorder->pending[recorder->first].path;
    recorder->first = (recorder->first + 1) % MOST_PENDING;
    recorder->count--;
    uint64_t hash = 0;
    struct known *known = slot_of(recorder, path, &hash);
    struct identity file;
    bool waits =
        patience == WAIT_FOR_QUIET && known->path == hash && known->noted + SETTLE_MS > now_ms();
    bool seen = !waits && look_at(holder, path, &file);
    if (seen && patience != WAIT_FOR_NOTHING && S_ISREG(file.mode)) {
        autoclose int fd = openat(holder->fd, path_name(path),
                                  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        waits = has_writer(fd);
    }
    if (waits) {
        push(recorder, steal(path), now_ms() + SETTLE_MS);
        return;
    }
    if (seen)
        add_record(recorder, UNDO_AFTER, wall_clock_ns(), &file, path);
    if (known->path == hash)
        *known =
            (struct known){seen ? hash : 0, seen ? version_of(&file) : 0, .inode = known->inode};
}

int recorder_settle(struct recorder *recorder)
{
    autoholder struct holder holder = {.fd = -1};
    int64_t now = now_ms();
    while (recorder->count > 0 && recorder->pending[recorder->first].due <= now)
        settle_first(recorder, &holder, WAIT_FOR_QUIET);
    (void)flush(recorder);
    return recorder->count > 0 ? (int)(recorder->pending[recorder->first].due - now) : -1;
}

/* Records the path as it is, unless the run is changing it already. */
static void touch_at(struct recorder *recorder, const char *path, const struct identity *file,
                     uint64_t time)
{
    autoholder struct holder holder = {.fd = -1};
    for (size_t tries = 0; recorder->count == MOST_PENDING; tries++)
        settle_first(recorder, &holder,
                     tries < MOST_PENDING / 16 ? WAIT_FOR_WRITERS : WAIT_FOR_NOTHING);
    uint64_t hash = 0;
    struct known *known = slot_of(recorder, path, &hash);
    bool is_pending = known->path == hash && known->version == PENDING;
    bool is_runs_own = is_pending || (known->path == hash && known->version == version_of(file));
    /* Someone else may have moved a file there just after the run's change. */
    if (mode_has_content(file->mode) &&
        (!is_runs_own || (file->inode != known->inode && was_born_before(path, recorder->started))))
        (void)set_add(recorder->unsaved, file_key(file).text);
    bool is_shared = is_pending && known->is_shared && file->inode == known->inode;
    *known = (struct known){hash, PENDING, file->inode, now_ms(), .is_shared = is_shared};
    if (is_pending)
        return;
    add_record(recorder, UNDO_BEFORE, time, file, path);
    push(recorder, xstrdup(path), known->noted + SETTLE_MS);
}

static void touch(struct recorder *recorder, const char *path, const struct identity *file)
{
    touch_at(recorder, path, file, wall_clock_ns());
}

/* A file that is about to lose its only name is linked, which takes no time and no space. */
static int save(struct recorder *recorder, int holder, const char *path,
                const struct identity *file, bool may_link)
{
    if (!recorder->undoing &&
        (file->size > UNDO_MOST_FILE_BYTES || recorder->bytes + file->size > UNDO_MOST_BYTES)) {
        errno = EFBIG;
        return -1;
    }
    struct content_name name = content_name(recorder->offset);
    bool linked =
        may_link && linkat(holder, path_name(path), recorder->directory, name.text, 0) == 0;
    if (!linked && copy_to_name(holder, path_name(path), recorder->directory, name.text) < 0)
        return -1;
    slot_of(recorder, path, &(uint64_t){0})->linked = linked ? recorder->offset : 0;
    recorder->bytes += file->size;
    losses_add(&recorder->losses, path, recorder->offset);
    add_record(recorder, UNDO_KEPT, wall_clock_ns(), file, "/");
    (void)json_object_del(recorder->unsaved, file_key(file).text);
    return 0;
}

/* A file that stays must not have a second name, nor its kept version change with it. */
static int replace_link_by_copy(struct recorder *recorder, const char *path)
{
    uint64_t hash = 0;
    struct known *known = slot_of(recorder, path, &hash);
    struct content_name name = content_name(known->linked);
    if (known->path != hash || !known->linked)
        return 0;
    known->linked = 0;
    autoclose int file = openat(recorder->directory, name.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    bool is_opened = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                     !(status.st_mode & S_IRUSR) &&
                     chmod(fd_path(file).text, status.st_mode | S_IRUSR) == 0;
    int result = copy_to_name(recorder->directory, name.text, recorder->directory, name.text);
    return is_opened && chmod(fd_path(file).text, status.st_mode) < 0 ? -1 : result;
}

/* Returns whether the file has any. */
static bool note_other_names(struct recorder *recorder, int holder, const char *path,
                             const struct identity *file)
{
    uint64_t hash = 0;
    struct known *known = slot_of(recorder, path, &hash);
    struct stat status;
    if (!file->mode || S_ISDIR(file->mode) ||
        (fstatat(holder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         status.st_nlink == 1))
        return false;
    if (!known->is_shared)
        add_record(recorder, UNDO_SHARED, wall_clock_ns(), file, path);
    return known->is_shared = true;
}

static int note_name(struct recorder *recorder, enum undo_kind kind, const char *path,
                     struct identity *file)
{
    autoclose int holder = open_holder(path);
    struct identity parent;
    if ((holder < 0 && errno != ENOENT && errno != ENOTDIR) ||
        identify(holder, path_name(path), file) < 0)
        return errno == EACCES || errno == ENAMETOOLONG ? 0 : -1; /* the change fails as well */
    if ((kind != UNDO_METADATA && !(kind == UNDO_CHANGE && file->mode)) &&
        identify(holder, ".", &parent) == 0 && parent.mode) {
        autofree char *above = path_parent(path);
        touch(recorder, above, &parent);
    }
    touch(recorder, path, file);
    bool is_shared = note_other_names(recorder, holder, path, file);
    if ((kind != UNDO_CHANGE && kind != UNDO_REMOVE) || S_ISDIR(file->mode) ||
        !set_has(recorder->unsaved, file_key(file).text))
        return 0;
    /* A config whose credentials are withheld is not replaced, but edited in place. */
    bool loses_name = kind == UNDO_REMOVE && !secret_file_is_git_config(recorder->policy, path);
    return save(recorder, holder, path, file,
                loses_name && !is_shared && faccessat(holder, ".", W_OK, 0) == 0);
}

/* Everything beneath a directory moves with it. With no `to`, it goes where it is not followed. */
static int note_below(struct recorder *recorder, const char *from, const char *to, int depth)
{
    autostrv struct strv names = {0};
    autoclose int holder = open_holder(from);
    if (depth > MOST_DEPTH)
        errno = ELOOP;
    if (depth > MOST_DEPTH || list_names(holder, path_name(from), &names) < 0)
        return to && errno == EACCES ? 0 : -1; /* an undo leaves such a directory, and says so */
    close_fd(&holder);
    for_each_string (name, &names) {
        autofree char *old_path = path_join(from, *name);
        autofree char *new_path = to ? path_join(to, *name) : NULL;
        struct identity file = {0};
        struct identity present = {0};
        if (rebuildable_marker(*name) && !*rebuildable_marker(*name))
            continue;
        if (note_name(recorder, to ? UNDO_METADATA : UNDO_CHANGE, old_path, &file) < 0 ||
            (to && identify_path(new_path, &present) < 0 && errno != EACCES))
            return -1;
        if (to)
            touch(recorder, new_path, &present);
        if (S_ISDIR(file.mode) && note_below(recorder, old_path, new_path, depth + 1) < 0)
            return -1;
    }
    return 0;
}

static int note(struct recorder *recorder, enum undo_kind kind, const char *path,
                const char *source)
{
    struct identity file = {0};
    struct identity moved = {0};
    if (kind == UNDO_SPARED)
        return replace_link_by_copy(recorder, path);
    if (kind == UNDO_LINK && note_name(recorder, UNDO_METADATA, source, &moved) < 0)
        return -1;
    bool moves = kind == UNDO_MOVE || kind == UNDO_EXCHANGE;
    if (moves && note_name(recorder, UNDO_MOVE, source, &moved) < 0)
        return -1;
    if (moves && !moved.mode)
        return 0;
    if (note_name(recorder, kind == UNDO_MOVE ? UNDO_REMOVE : kind, path, &file) < 0 ||
        (S_ISDIR(moved.mode) && note_below(recorder, source, path, 0) < 0))
        return -1;
    if (S_ISDIR(file.mode) && (kind == UNDO_EXCHANGE || kind == UNDO_CHANGE))
        return note_below(recorder, path, moves ? source : NULL, 0);
    return 0;
}

/* The change comes only after the answer, however long it took to keep the file. */
static void restart_wait(struct recorder *recorder, const char *path)
{
    uint64_t hash = 0;
    struct known *known = slot_of(recorder, path, &hash);
    if (known->path == hash && known->version == PENDING)
        known->noted = now_ms();
}

int recorder_note(struct recorder *recorder, enum undo_kind kind, const char *path,
                  const char *source)
{
    if (!recorder)
        return 0;
    if (recorder_begin(recorder) < 0)
        return errno;
    int code = note(recorder, kind, path, source) < 0 || flush(recorder) < 0 ? errno : 0;
    autofree char *above = path_parent(path);
    restart_wait(recorder, above);
    restart_wait(recorder, path);
    if (source)
        restart_wait(recorder, source);
    return code;
}

void recorder_note_created(struct recorder *recorder, const char *path,
                           const struct identity *parent, uint64_t time)
{
    if (!recorder || recorder_begin(recorder) < 0)
        return;
    autofree char *above = path_parent(path);
    touch_at(recorder, above, parent, time);
    touch_at(recorder, path, &(struct identity){0}, time);
}

void recorder_note_left(struct recorder *recorder, const char *path, const struct identity *found)
{
    if (recorder_begin(recorder) == 0)
        add_record(recorder, UNDO_LEFT, wall_clock_ns(), found, path);
}

int recorder_keep(struct recorder *recorder, const char *path, struct kept_copy *copy)
{
    autoclose int holder = open_holder(path);
    struct identity file;
    if (holder < 0 || recorder_begin(recorder) < 0 || identify(holder, path_name(path), &file) < 0)
        return -1;
    *copy = (struct kept_copy){recorder->place, content_name(recorder->offset)};
    return save(recorder, holder, path, &file, false) < 0 ? -1 : flush(recorder);
}

struct run_id recorder_finish(struct recorder *recorder, struct buf *summary)
{
    if (!recorder)
        return (struct run_id){0};
    autoholder struct holder holder = {.fd = -1};
    while (recorder->count > 0)
        settle_first(recorder, &holder, WAIT_FOR_NOTHING);
    if (recorder->directory >= 0 && flush(recorder) == 0) {
        (void)write_small(recorder->directory, UNDO_ENDED,
                          json_integer((json_int_t)recorder->bytes + (json_int_t)recorder->offset));
        if (summary)
            losses_tell(&recorder->losses, recorder->policy, recorder->directory, summary);
        undo_store_prune(recorder->bytes > PRUNE_AFTER_BYTES);
    }
    close_fd(&recorder->directory);
    close_fd(&recorder->journal);
    losses_free(&recorder->losses);
    buf_free(&recorder->batch);
    json_decref(recorder->unsaved);
    free(recorder->place);
    struct run_id id = recorder->id;
    free(recorder);
    return id;
}
