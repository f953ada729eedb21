#include "lib/checks/undo_notices.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/checks/files.h"
#include "lib/checks/state.h"
#include "lib/policy/rebuildable.h"
#include "lib/protocol/event.h"
#include "lib/protocol/service.h"

#include <fcntl.h>

enum {
    /* For so long after its creation, a path needs no further notice. The launcher waits longer
     * before it takes the path for finished. */
    RECENT_MS = 40,
};

/* Under the lock. A folder stays known while it is emptied, marker first. */
static bool lies_in_rebuildable(struct checker *checker, const char *path, const struct rule *grant)
{
    const struct policy *policy = checker->policy;
    struct strv *known = &checker->undo.rebuildable;
    autofree char *top =
        policy_below_workspace(policy, path) ? xstrdup(policy->workspace) : rule_base(grant);
    autofree char *part = xstrdup(path);
    for (char *name = part + (path_within(path, top) ? strlen(top) : 0); *name;) {
        char *end = strchrnul(name + 1, '/');
        char after = *end;
        *end = '\0';
        const char *marker = rebuildable_marker(name + (*name == '/'));
        autofree char *proof = marker && *marker ? path_join(part, marker) : NULL;
        if (proof && !strv_contains(known, part) && access(proof, F_OK) == 0)
            strv_add(known, part);
        if (marker && after && (!proof || strv_contains(known, part)))
            return true;
        *end = after;
        name = end;
    }
    return false;
}

/* An agent's state is not the user's work. */
bool undo_covers(struct checker *checker, const char *path)
{
    const struct policy *policy = checker->policy;
    const struct rule *grant = path ? write_rule_covering(policy, KEY_ALLOW_WRITE, path) : NULL;
    return grant && !json_object_get(grant->detail, "ownState") &&
           !json_object_get(grant->detail, "data") && !layout_keeps(&policy->layout, path) &&
           !lies_in_rebuildable(checker, path, grant);
}

bool undo_leaves_out(struct checker *checker, const char *path)
{
    const struct rule *grant = write_rule_covering(checker->policy, KEY_ALLOW_WRITE, path);
    if (!grant || !policy_keeps_versions(checker->policy))
        return false;
    hold_lock(&checker->undo.lock);
    return lies_in_rebuildable(checker, path, grant);
}

/* What goes into a stage is kept when that is applied. */
static bool is_kept(struct checker *checker, const char *path)
{
    const struct policy *policy = checker->policy;
    if (!undo_covers(checker, path) || reach_is_private(&checker->reach, path))
        return false;
    return !(policy_is_on(policy, KEY_STAGE) || policy_is_on(policy, KEY_EPHEMERAL)) ||
           !(policy_below_workspace(policy, path) ||
             write_rule_covering(policy, KEY_ALLOW_WRITE, path)->origin.layer == LAYER_DEFAULT);
}

static int connect_launcher(struct checker *checker)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    autoclose int theirs = ends[1];
    checker->undo.socket = ends[0];
    checker->undo.first_time = wall_clock_ns();
    return msg_send_fds(checker->events, MSG_SERVICE, &(uint8_t){SERVICE_UNDO}, 1, &theirs, 1);
}

/* Returns an errno or 0. */
static int exchange(struct checker *checker, struct undo_notice notice, const char *path,
                    const char *source)
{
    notice.time = wall_clock_ns();
    notice.path_len = (uint32_t)strlen(path);
    notice.source_len = (uint32_t)strlen(source);
    struct iovec parts[] = {{&notice, sizeof notice},
                            {(char *)path, notice.path_len},
                            {(char *)source, notice.source_len}};
    struct msghdr whole = {.msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts)};
    if (checker->undo.socket == 0 && connect_launcher(checker) < 0)
        return errno;
    int answer = 0;
    if (sendmsg(checker->undo.socket, &whole, MSG_NOSIGNAL) < 0 ||
        (notice.kind != UNDO_CREATE &&
         recv(checker->undo.socket, &answer, sizeof answer, MSG_WAITALL) != sizeof answer))
        return EPIPE;
    return answer;
}

static int tell_of_move(struct checker *checker, const struct file_op *op)
{
    bool from = is_kept(checker, op->source.path);
    bool to = is_kept(checker, op->target.path);
    struct undo_notice notice = {.kind = op->kind == WRITE_RENAME ? UNDO_MOVE : UNDO_EXCHANGE};
    if (from && to)
        return exchange(checker, notice, op->target.path, op->source.path);
    /* What comes from elsewhere is not followed, and neither is what goes there. */
    notice.kind = UNDO_CHANGE;
    return from || to ? exchange(checker, notice, from ? op->source.path : op->target.path, "") : 0;
}

static bool is_recent(const struct checker *checker, const char *path)
{
    uint64_t hash = checker_hash(checker->seed, path, strlen(path));
    return checker->undo.created[hash % RECENT_SLOTS].path == hash &&
           now_ms() - checker->undo.created[hash % RECENT_SLOTS].at < RECENT_MS;
}

static int tell(struct checker *checker, const struct file_op *op)
{
    hold_lock(&checker->undo.lock);
    if (op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE)
        return tell_of_move(checker, op);
    const char *path = op->target.path;
    if (op->kind == WRITE_LINK && op->source.path && !is_recent(checker, op->source.path) &&
        is_kept(checker, op->source.path) && is_kept(checker, path))
        return exchange(checker, (struct undo_notice){.kind = UNDO_LINK}, path, op->source.path);
    /* Someone else may have moved a file over the new one. */
    if ((is_recent(checker, path) &&
         (op->kind == WRITE_METADATA || !was_born_before(path, checker->undo.first_time))) ||
        !is_kept(checker, path) || (op->kind == WRITE_OPEN && (op->flags & O_TMPFILE) == O_TMPFILE))
        return 0;
    bool changes = op->kind == WRITE_TRUNCATE || (op->kind == WRITE_OPEN && !(op->flags & O_EXCL));
    struct undo_notice notice = {.kind = op->kind == WRITE_REMOVE     ? UNDO_REMOVE
                                         : op->kind == WRITE_METADATA ? UNDO_METADATA
                                                                      : UNDO_CHANGE};
    struct stat status;
    if (op->kind == WRITE_METADATA || end_stat(&op->target, &status) == 0 || errno != ENOENT)
        return changes || notice.kind != UNDO_CHANGE ? exchange(checker, notice, path, "") : 0;
    if (op->kind == WRITE_REMOVE)
        return 0;
    /* The first notice waits, so that a store that cannot be made stops the first write. */
    if (checker->undo.socket == 0 || fstat(op->target.directory, &status) < 0)
        return exchange(checker, notice, path, "");
    if (status.st_nlink == 0 && strstr(path, " (deleted)/"))
        return 0; /* the directory is gone, and the call fails */
    uint64_t hash = checker_hash(checker->seed, path, strlen(path));
    checker->undo.created[hash % RECENT_SLOTS].path = hash;
    checker->undo.created[hash % RECENT_SLOTS].at = now_ms();
    return exchange(checker,
                    (struct undo_notice){UNDO_CREATE, .parent_mode = status.st_mode,
                                         .parent_modified = nanoseconds(status.st_mtim)},
                    path, "");
}

int undo_notices_send(struct checker *checker, const struct file_op *op)
{
    if (checker->events < 0 || !policy_keeps_versions(checker->policy) ||
        policy_runs_on(checker->policy, "vm"))
        return 0;
    int code = tell(checker, op);
    if (code == 0)
        return 0;
    struct verdict verdict =
        verdict_deny(NULL, code == EFBIG ? SAY(TOO_LARGE_TO_KEEP) : SAY(CANNOT_KEEP), KEY_NO_UNDO);
    json_t *event = event_verdict("write", op->target.path, &verdict);
    event_set_text(event, "detail", code == EFBIG ? NULL : strerror(code));
    event_send(checker->events, event);
    return code == ENOSPC || code == EDQUOT ? -code : -EACCES;
}

void undo_notices_take_back(struct checker *checker, const struct file_place *target)
{
    struct stat status;
    if (end_stat(target, &status) < 0 || S_ISDIR(status.st_mode) || status.st_nlink < 2)
        return;
    hold_lock(&checker->undo.lock);
    if (checker->undo.socket > 0)
        (void)exchange(checker, (struct undo_notice){.kind = UNDO_SPARED}, target->path, "");
}

void undo_notices_end(const struct checker *checker)
{
    if (checker->undo.socket > 0)
        (void)shutdown(checker->undo.socket, SHUT_WR);
}
