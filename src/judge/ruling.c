/* Splits an operation into changes to single names, gathers the facts of each, and keeps the worst
 * verdict. It changes nothing.
 *
 * It upholds one invariant: whatever has the shape of a git directory was either left so by the
 * user or judged. Changes inside one are judged by their role, and the change that completes the
 * shape is judged on everything that is already there. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/files.h"
#include "judge/git_facts.h"
#include "judge/state.h"
#include "judge/survey.h"
#include "policy/protected.h"

#include <fcntl.h>

enum {
    MOST_REPOSITORIES = 1024,
    MOST_MOVED_ENTRIES = 1 << 20,
    MOST_REPORTED = 16,
};

/* One operation while it is being judged. */
struct hearing {
    struct judge *judge;
    const struct judge_op *op;
    struct ruling *ruling;
    bool scratch;
    const char *from; /* during a walk: the directory, and the path that it will have */
    const char *to;
};

static bool refused(const struct hearing *hearing)
{
    return hearing->ruling->path && !verdict_allows(&hearing->ruling->worst.verdict);
}

static void keep_worst(struct hearing *hearing, const char *path, struct write_verdict verdict)
{
    struct ruling *ruling = hearing->ruling;
    enum outcome outcome = verdict.verdict.outcome;
    if (!refused(hearing) && (!ruling->path || outcome == OUTCOME_DENY ||
                              ruling->worst.verdict.outcome == OUTCOME_ALLOW)) {
        free(ruling->worst.detail);
        free(ruling->path);
        ruling->worst = verdict;
        ruling->path = xstrdup(path);
        return;
    }
    if (outcome == OUTCOME_REPORT && ruling->reported.count < MOST_REPORTED)
        strv_add(&ruling->reported, path);
    free(verdict.detail);
}

static void refuse_unseen(struct hearing *hearing, const char *path)
{
    struct write_verdict verdict = {
        .verdict = verdict_deny(NULL,
                                "the directory is too large or unreadable, so it cannot be "
                                "checked for protected names",
                                KEY_NONE)};
    keep_worst(hearing, path, verdict);
}

/* Fills in the facts that follow from the path. Returns whether the content decided. */
static bool ask(struct hearing *hearing, struct write_facts facts)
{
    autofree char *folded = facts.folded ? NULL : protected_fold(facts.path);
    if (folded)
        facts.folded = folded;
    facts.scratch = hearing->scratch;
    facts.ignores_case = path_ignores_case;
    struct write_verdict verdict = verdict_write(&hearing->judge->scope, &facts);
    keep_worst(hearing, facts.path, verdict);
    return verdict.by_content;
}

static enum write_op creation_of(mode_t type)
{
    if (S_ISREG(type))
        return WRITE_OPEN;
    if (S_ISDIR(type))
        return WRITE_MKDIR;
    return S_ISLNK(type) ? WRITE_SYMLINK : WRITE_MKNOD;
}

/* git writes a .git file before it fills the directory that the file names, so a place among a git
 * directory's worktrees or modules counts too. A private path means another one outside. */
static bool names_guarded_git_dir(const struct judge *judge, const char *pointer, const char *named)
{
    autofree char *parent = path_parent(pointer);
    autofree char *joined = path_join(parent, named);
    autofree char *real = real_path(joined);
    path_clean(joined);
    if (reach_is_private(&judge->reach, real) || reach_is_private(&judge->reach, joined) ||
        path_within(joined, "/proc") || path_within(joined, "/dev/fd") ||
        !write_rule_covering(judge->policy, KEY_ALLOW_WRITE, real))
        return false;
    for (const char *at = real; at; at = strchr(at + 1, '/')) {
        if (!starts_with(at, "/worktrees/") && !starts_with(at, "/modules/"))
            continue;
        autofree char *owner = xstrndup(real, (size_t)(at - real));
        if (git_is_guarded(owner))
            return true;
    }
    return git_is_guarded(real);
}

static bool is_among_worktrees(const char *git_dir)
{
    autofree char *parent = path_parent(git_dir);
    autofree char *common = path_parent(parent);
    return streq(path_name(parent), "worktrees") && git_is_guarded(common);
}

static bool leads_to_git_dir(const struct judge *judge, const struct write_facts *facts,
                             const char *link_text)
{
    if (facts->role == GIT_COMMONDIR)
        return is_among_worktrees(facts->git_dir);
    if (facts->role != GIT_POINTER)
        return false;
    autofree char *written = facts->content ? git_pointer_parse(facts->content) : NULL;
    const char *named = facts->kind == WRITE_SYMLINK ? link_text : written;
    return named && names_guarded_git_dir(judge, facts->path, named);
}

/* Judges an entry of hearing->from as if it were being put into the git directory hearing->to. */
static enum walk_step audit_entry(void *context, const struct judge_end *entry, mode_t type)
{
    struct hearing *hearing = context;
    const char *relative = path_below(entry->path, hearing->from);
    autofree char *folded = protected_fold(relative);
    enum git_role role = git_role_of(folded);
    if (role == GIT_ORDINARY || role == GIT_TODO)
        return WALK_PAST;
    autofree char *path = path_join(hearing->to, relative);
    autobuf struct buf content = {0};
    struct stat status;
    bool known = git_role_has_content(role) && S_ISREG(type) && end_stat(entry, &status) == 0 &&
                 end_read(entry, MOST_CONTENT_BYTES, &content) == 0;
    struct write_facts facts = {.kind = creation_of(type),
                                .path = path,
                                .role = role,
                                .git_dir = hearing->to,
                                .content = known ? &content : NULL,
                                .previous = &(struct buf){0}};
    facts.leads_to_git_dir = leads_to_git_dir(hearing->judge, &facts, NULL);
    if (ask(hearing, facts) && known) {
        struct ruling *ruling = hearing->ruling;
        ruling->present =
            array_grow(ruling->present, ruling->present_count, sizeof *ruling->present);
        ruling->present[ruling->present_count++] =
            (struct checked_file){xstrdup(entry->path), content, status.st_mode};
        content = (struct buf){0};
    }
    if (refused(hearing))
        return WALK_STOP;
    return role == GIT_HOOKS ? WALK_INTO : WALK_PAST;
}

/* Returns walk_below()'s result. */
static int walk_as(struct hearing *hearing, const struct judge_end *directory, const char *to,
                   enum walk_step (*visit)(void *, const struct judge_end *, mode_t))
{
    struct hearing inner = *hearing;
    inner.from = directory->path;
    inner.to = to;
    struct walk walk = {visit, &inner, MOST_MOVED_ENTRIES, false};
    int result = refused(hearing) ? 1 : walk_below(directory, &walk);
    if (result < 0)
        refuse_unseen(hearing, directory->path);
    return result;
}

static void audit(struct hearing *hearing, const struct judge_end *directory, const char *to)
{
    bool earlier = refused(hearing);
    (void)walk_as(hearing, directory, to, audit_entry);
    /* The file at fault is not the one that was asked for, so no draft can help. */
    if (!earlier && refused(hearing))
        hearing->ruling->worst.by_content = false;
}

/* Whether making this name gives its parent the shape of a git directory. */
static bool completes_shape(struct hearing *hearing, const struct judge_end *end,
                            const char *folded)
{
    unsigned mark = git_mark_of(path_name(folded));
    if (!mark)
        return false;
    const char *name = path_name(folded);
    if (name - folded >= (ptrdiff_t)strlen("/.git/") &&
        starts_with(name - strlen("/.git/"), "/.git/"))
        return false;
    hearing->ruling->needs_exclusive = true;
    autofree char *parent = path_parent(end->path);
    unsigned unknown = 0;
    unsigned marks = git_marks_at(end_directory(end), end->directory >= 0 ? "." : parent, &unknown);
    return !git_shape_is_complete(marks) && git_shape_is_complete(marks | unknown | mark);
}

static void meet_repository(struct judge *judge, const char *path)
{
    const char *inside = strstr(path, "/.git/");
    if (!inside && !ends_with(path, "/.git"))
        return;
    autofree char *dot_git =
        inside ? xstrndup(path, (size_t)(inside - path) + strlen("/.git")) : xstrdup(path);
    (void)pthread_mutex_lock(&judge->mutex);
    if (judge->repositories.count < MOST_REPOSITORIES &&
        !strv_contains(&judge->repositories, dot_git)) {
        survey_repository(&judge->scope, dot_git);
        strv_add_owned(&judge->repositories, steal(dot_git));
    }
    (void)pthread_mutex_unlock(&judge->mutex);
}

static bool creates_name(enum write_op kind)
{
    return kind == WRITE_OPEN || kind == WRITE_MKNOD || kind == WRITE_MKDIR ||
           kind == WRITE_SYMLINK;
}

/* Reads the file that a rename brings to a name that is judged by content. */
static const struct buf *read_incoming(struct ruling *ruling, const struct judge_end *source)
{
    struct stat status;
    if (end_stat(source, &status) < 0 ||
        end_read(source, MOST_CONTENT_BYTES, &ruling->incoming.content) < 0)
        return NULL;
    ruling->incoming.mode = status.st_mode;
    return &ruling->incoming.content;
}

/* One change to one name. `source` is the file that a rename brings there, or NULL. */
static enum git_role hear_change(struct hearing *hearing, const struct judge_end *end,
                                 struct write_facts facts, const struct judge_end *source)
{
    autofree char *folded = protected_fold(end->path);
    autofree char *git_dir = NULL;
    autofree char *completed = NULL;
    facts.path = end->path;
    facts.folded = folded;
    if (!hearing->scratch) {
        meet_repository(hearing->judge, end->path);
        facts.role = git_locate(end->path, folded, &git_dir);
        if (creates_name(facts.kind) && completes_shape(hearing, end, folded))
            completed = path_parent(end->path);
    }
    if (completed && facts.role == GIT_ORDINARY)
        facts.role = git_role_of(path_name(folded));
    facts.git_dir = git_dir ? git_dir : completed;

    autobuf struct buf previous = {0};
    if (git_role_has_content(facts.role)) {
        if (end_read(end, MOST_CONTENT_BYTES, &previous) == 0 || errno == ENOENT)
            facts.previous = &previous;
        if (source && facts.kind == WRITE_OPEN)
            facts.content = read_incoming(hearing->ruling, source);
        facts.leads_to_git_dir = leads_to_git_dir(hearing->judge, &facts, hearing->op->link_text);
        hearing->ruling->needs_exclusive |= facts.kind == WRITE_OPEN;
    }
    if (ask(hearing, facts) && source && facts.content)
        hearing->ruling->incoming.path = xstrdup(source->path);
    if (completed)
        audit(hearing, &(struct judge_end){-1, completed}, completed);
    return facts.role;
}

static enum walk_step hear_moved_entry(void *context, const struct judge_end *entry, mode_t type)
{
    struct hearing *hearing = context;
    autofree char *to = path_join(hearing->to, path_below(entry->path, hearing->from));
    (void)ask(hearing,
              (struct write_facts){.kind = WRITE_REMOVE, .moved = true, .path = entry->path});
    (void)ask(hearing, (struct write_facts){.kind = creation_of(type), .moved = true, .path = to});
    if (refused(hearing))
        return WALK_STOP;
    bool deeper = S_ISDIR(type) && (write_move_needs_walk(&hearing->judge->scope, entry->path, to));
    return deeper ? WALK_INTO : WALK_PAST;
}

/* A commondir is relative, so moving its directory or the one above changes what it names. */
static enum walk_step audit_if_worktree(void *context, const struct judge_end *entry, mode_t type)
{
    struct hearing *hearing = context;
    unsigned unknown = 0;
    if (S_ISDIR(type) &&
        ((git_marks_at(entry->directory, end_name(entry), &unknown) | unknown) & MARK_COMMONDIR)) {
        autofree char *to = path_join(hearing->to, end_name(entry));
        audit(hearing, entry, to);
    }
    return refused(hearing) ? WALK_STOP : WALK_PAST;
}

static void hear_directory_move(struct hearing *hearing, const struct judge_end *from,
                                const char *to)
{
    if (write_move_needs_walk(&hearing->judge->scope, from->path, to))
        (void)walk_as(hearing, from, to, hear_moved_entry);
    if (hearing->scratch)
        return;
    autofree char *old_path = protected_fold(from->path);
    autofree char *new_name = protected_fold(path_name(to));
    bool was_placed = streq(path_name(old_path), ".git") || strstr(old_path, "/worktrees/") ||
                      strstr(old_path, "/modules/");
    if (streq(new_name, ".git") || (was_placed && git_is_guarded(from->path)))
        audit(hearing, from, to);
    if (streq(path_name(old_path), "worktrees"))
        (void)walk_as(hearing, from, to, audit_if_worktree);
}

static enum git_role hear_move(struct hearing *hearing, const struct judge_end *from,
                               const struct judge_end *to)
{
    struct stat status;
    if (end_stat(from, &status) < 0)
        status.st_mode = S_IFREG;
    (void)hear_change(hearing, from, (struct write_facts){.kind = WRITE_REMOVE, .moved = true},
                      NULL);
    struct write_facts arrival = {.kind = creation_of(status.st_mode), .moved = true};
    /* An exchange cannot be done with a copy. */
    enum git_role role =
        hear_change(hearing, to, arrival, hearing->op->kind == WRITE_RENAME ? from : NULL);
    if (S_ISDIR(status.st_mode))
        hear_directory_move(hearing, from, to->path);
    return role;
}

static enum git_role hear_link(struct hearing *hearing)
{
    const struct judge_op *op = hearing->op;
    struct stat status = {.st_mode = S_IFREG};
    if (op->source.path) {
        (void)hear_change(hearing, &op->source, (struct write_facts){.kind = WRITE_LINK}, NULL);
        if (end_stat(&op->source, &status) < 0)
            status.st_mode = S_IFREG;
    }
    return hear_change(hearing, &op->target,
                       (struct write_facts){.kind = creation_of(status.st_mode)}, NULL);
}

/* A link that the user made earlier may give a protected file an ordinary name. */
static void hear_alias(struct hearing *hearing)
{
    const struct judge_op *op = hearing->op;
    bool changes = op->kind == WRITE_OPEN || op->kind == WRITE_TRUNCATE ||
                   op->kind == WRITE_METADATA || op->kind == WRITE_LINK;
    if (!changes || !op->existing || !S_ISREG(op->existing->st_mode) ||
        op->existing->st_nlink < 2 || hearing->scratch || hearing->ruling->role != GIT_ORDINARY)
        return;
    const char *alias = protected_alias(hearing->judge, op->existing);
    if (alias)
        (void)hear_change(hearing, &(struct judge_end){-1, alias},
                          (struct write_facts){.kind = WRITE_TRUNCATE}, NULL);
}

void judge_prepare(struct judge *judge)
{
    if (atomic_load(&judge->surveyed))
        return;
    (void)pthread_mutex_lock(&judge->mutex);
    if (!atomic_load(&judge->surveyed)) {
        write_scope_init(&judge->scope, judge->policy);
        reach_find(judge->policy, &judge->reach);
        survey_start(&judge->scope);
        if (judge->policy->workspace)
            strv_add_owned(&judge->repositories, path_join(judge->policy->workspace, ".git"));
        atomic_store(&judge->surveyed, true);
    }
    (void)pthread_mutex_unlock(&judge->mutex);
}

static bool is_scratch(const struct judge *judge, const struct judge_op *op)
{
    if (op->place != PLACE_UNKNOWN)
        return op->place == PLACE_SCRATCH;
    return reach_is_private(&judge->reach, op->target.path) &&
           (!op->source.path || reach_is_private(&judge->reach, op->source.path));
}

void rule_on(struct judge *judge, const struct judge_op *op, struct ruling *ruling)
{
    judge_prepare(judge);
    *ruling = (struct ruling){0};
    struct hearing hearing = {judge, op, ruling, is_scratch(judge, op), NULL, NULL};
    if (op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE) {
        ruling->needs_exclusive = true;
        ruling->role = hear_move(&hearing, &op->source, &op->target);
        if (op->kind == WRITE_EXCHANGE)
            (void)hear_move(&hearing, &op->target, &op->source);
    } else if (op->kind == WRITE_LINK) {
        ruling->role = hear_link(&hearing);
    } else {
        struct write_facts facts = {.kind = op->kind, .content = op->content};
        ruling->role = hear_change(&hearing, &op->target, facts, NULL);
    }
    hear_alias(&hearing);
}

static void checked_file_free(struct checked_file *file)
{
    free(file->path);
    buf_free(&file->content);
}

void ruling_free(struct ruling *ruling)
{
    free(ruling->worst.detail);
    free(ruling->path);
    checked_file_free(&ruling->incoming);
    for (size_t i = 0; i < ruling->present_count; i++)
        checked_file_free(&ruling->present[i]);
    free(ruling->present);
    strv_free(&ruling->reported);
    *ruling = (struct ruling){0};
}
