#include "host/stage/admit.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    MOST_JUDGED_BYTES = 4 << 20
};

static bool is_checkout(struct git_versions *versions, const struct file_op *op,
                        const struct explained_verdict *explained)
{
    const char *path = op->target.path;
    struct stat status;
    if (explained->remedies[0] != KEY_UNPROTECT || explained->verdict.rule ||
        !streq(explained->path, path))
        return false;
    if (op->kind == WRITE_OPEN)
        return op->content && git_versions_admit(versions, path, S_IFREG, op->content);
    if (op->kind == WRITE_REMOVE && (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode)))
        return git_versions_know(versions, path) && git_versions_lack(versions, path);
    return (op->kind == WRITE_MKDIR || op->kind == WRITE_REMOVE) &&
           git_versions_know(versions, path);
}

static struct admission ask(struct admitter *admitter, const struct file_op *op)
{
    struct explained_verdict explained = {0};
    checker_check(admitter->checker, op, &explained);
    const struct verdict *verdict = &explained.verdict;
    struct admission admission = {verdict->outcome, NULL};
    if (!verdict_allows(verdict) && is_checkout(&admitter->versions, op, &explained)) {
        admission.outcome = OUTCOME_REPORT;
    } else if (!verdict_allows(verdict)) {
        struct buf reason = {0};
        autofree char *why = phrase_expand(verdict->reason);
        buf_add_text(&reason, why);
        if (explained.detail)
            buf_printf(&reason, " (%s)", explained.detail);
        if (explained.path && !streq(explained.path, op->target.path))
            buf_printf(&reason, ": %s", explained.path);
        if (verdict->rule && verdict->rule->origin.layer != LAYER_DEFAULT) {
            autofree char *rule = rule_describe(verdict->rule);
            buf_printf(&reason, ", by %s", rule);
        }
        if (verdict->remedy != KEY_NONE && key_flag(verdict->remedy))
            buf_printf(&reason, "; %s allows it", key_flag(verdict->remedy));
        admission = (struct admission){OUTCOME_DENY, buf_take(&reason)};
    }
    explained_verdict_free(&explained);
    return admission;
}

/* The user's own settings, unless one of them would name other files in the new place. */
static bool is_moved_config(const struct proposal *proposal, const struct buf *content)
{
    for (const char *const *word = TEXTS("hook", "include", "worktree"); *word; word++) {
        if (strcasestr(buf_text(content), *word))
            return false;
    }
    return proposal->moved_from && ends_with(proposal->moved_from, "/.git/config") &&
           ends_with(proposal->path, "/.git/config");
}

static struct admission ask_to_create(struct admitter *admitter, const struct proposal *proposal,
                                      struct file_op op)
{
    autobuf struct buf content = {0};
    bool is_link = S_ISLNK(proposal->after);
    if (S_ISDIR(proposal->after)) {
        op.kind = S_ISDIR(proposal->before) ? WRITE_METADATA : WRITE_MKDIR;
        op.locks_out = op.kind == WRITE_METADATA && (~proposal->after & (S_IRUSR | S_IXUSR));
        return ask(admitter, &op);
    }
    const char *workspace = admitter->versions.policy->workspace;
    const char *name = workspace ? path_below(proposal->path, workspace) : NULL;
    if (is_link || checker_wants_content(proposal->path) || (name && protected_in_project(name))) {
        if (read_content(proposal->source, proposal->source_path, proposal->after,
                         MOST_JUDGED_BYTES, &content) == 0)
            op.content = &content;
        else if (is_link || errno != EFBIG)
            return (struct admission){OUTCOME_DENY,
                                      xasprintf("it cannot be read: %s", strerror(errno))};
    }
    if (op.content && is_moved_config(proposal, &content))
        op.previous = &content;
    op.kind = is_link ? WRITE_SYMLINK : WRITE_OPEN;
    op.link_text = is_link ? buf_text(&content) : NULL;
    op.flags = O_WRONLY | O_CREAT | O_TRUNC;
    op.mode = plain_mode(proposal->after) & ALLPERMS;
    return ask(admitter, &op);
}

struct admission admit_change(struct admitter *admitter, const struct proposal *proposal)
{
    struct file_op op = {.kind = WRITE_REMOVE, .target = {proposal->parent, proposal->path}};
    bool in_place =
        (proposal->before & S_IFMT) == (proposal->after & S_IFMT) && !S_ISLNK(proposal->before);
    if (proposal->before && !in_place) {
        struct admission removal = ask(admitter, &op);
        if (removal.outcome == OUTCOME_DENY || !proposal->after)
            return removal;
    }
    return ask_to_create(admitter, proposal, op);
}

struct admission admit_rename(struct admitter *admitter, struct file_place from,
                              struct file_place to)
{
    struct file_op op = {.kind = WRITE_RENAME,
                         .target = to,
                         .source = from,
                         .flags = RENAME_NOREPLACE,
                         .exclusive = true};
    struct admission admission = ask(admitter, &op);
    int result = -EAGAIN;
    if (admission.outcome == OUTCOME_DENY ||
        checker_admit(admitter->checker, &op, &result) == CHECKER_PROCEED)
        return admission;
    return (struct admission){OUTCOME_DENY, xstrdup(strerror(-result))};
}
