#include "host/undo/recording.h"

#include "host/undo/recorder.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/confine/descriptors.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

enum {
    READ_BYTES = 64 << 10,
    MOST_PATH_BYTES = 1 << 20,
    /* Nobody waits for the notice of a creation, and waking this process for each would cost the
     * guard more than the rest of it. So a streak of them is read in batches. */
    LONG_STREAK = 32,
    NAP_US = 1000,
};

static char *take_path(struct cursor *rest, size_t len)
{
    struct cursor bytes;
    char *path = cursor_take(rest, len, &bytes) ? xstrndup((const char *)bytes.at, len) : NULL;
    if (path && path[0] == '/')
        path_clean(path);
    return path;
}

/* Acts on the whole notices in `input`. Returns false for one that no guard would send. */
static bool take_notices(struct recorder *recorder, int stream, struct buf *input, size_t *streak)
{
    struct cursor done = cursor_over(input->data, input->len);
    for (struct cursor rest = done, head; cursor_take(&rest, sizeof(struct undo_notice), &head);) {
        struct undo_notice notice;
        memcpy(&notice, head.at, sizeof notice);
        if (notice.kind > UNDO_EXCHANGE || notice.path_len > MOST_PATH_BYTES ||
            notice.source_len > MOST_PATH_BYTES)
            return false;
        autofree char *path = take_path(&rest, notice.path_len);
        autofree char *source = path ? take_path(&rest, notice.source_len) : NULL;
        if (!source)
            break;
        if (path[0] != '/' || (notice.kind >= UNDO_MOVE && source[0] != '/'))
            return false;
        *streak = notice.kind == UNDO_CREATE ? *streak + 1 : 0;
        if (notice.kind == UNDO_CREATE) {
            struct identity parent = {notice.parent_mode, .modified = notice.parent_modified};
            recorder_note_created(recorder, path, &parent, notice.time);
        } else {
            int answer = recorder_note(recorder, notice.kind, path, source);
            (void)send(stream, &answer, sizeof answer, MSG_NOSIGNAL);
        }
        done = rest;
    }
    buf_consume(input, input->len - done.left);
    return true;
}

static _Noreturn void record(const struct policy *policy, const char *command, int stream,
                             int lines)
{
    (void)setsid();
    (void)prctl(PR_SET_NAME, "bawn-undo");
    (void)!descriptors_keep((int[]){stream, lines}, 2, &(struct error){0});
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        descriptor_release(fd);
    (void)signal(SIGXFSZ, SIG_IGN);
    struct recorder *recorder = recorder_new(policy, command, NULL);
    struct buf input = {0};
    size_t streak = 0;
    for (bool going = true; going;) {
        if (streak >= LONG_STREAK)
            (void)usleep(NAP_US);
        if (poll(&(struct pollfd){.fd = stream, .events = POLLIN}, 1, recorder_settle(recorder)) <=
            0)
            continue;
        ssize_t got = read(stream, buf_reserve(&input, READ_BYTES), READ_BYTES);
        buf_commit(&input, got > 0 ? (size_t)got : 0);
        going = (got > 0 || (got < 0 && errno == EAGAIN)) &&
                take_notices(recorder, stream, &input, &streak);
    }
    close_fd(&stream);
    struct buf summary = {0};
    recorder_finish(recorder, policy_is_on(policy, KEY_QUIET) ? NULL : &summary);
    (void)send(lines, summary.data, summary.len, MSG_NOSIGNAL);
    _exit(0);
}

void recording_start(struct recording *recording, const struct policy *policy, const char *command,
                     int stream)
{
    if (recording->process > 0)
        return;
    recording->process = msg_fork(&recording->lines);
    if (recording->process == 0)
        record(policy, command, stream, recording->lines);
}

void recording_finish(struct recording *recording, struct buf *summary)
{
    if (recording->process <= 0)
        return;
    (void)!read_all(recording->lines, READ_BYTES, summary);
    close_fd(&recording->lines);
    (void)child_wait(recording->process, -1);
}
