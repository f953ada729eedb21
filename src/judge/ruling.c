/* Splits an operation into changes to single names, gathers the facts of each, and keeps the worst
 * verdict. It changes no file. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "judge/audit.h"
#include "judge/files.h"
#include "judge/git_facts.h"
#include "judge/placement.h"
#include "judge/survey.h"
#include "policy/protected.h"
#include "policy/secret_file.h"

#include <sys/random.h>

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

static void note_new_repository(struct ruling *ruling, const char *path)
{
    free(ruling->new_repository);
    ruling->new_repository = xstrdup(path);
    ruling->needs_exclusive = true;
}

static void hear_new_dot_git(struct hearing *hearing, const struct write_facts *facts)
{
    autofree char *written = facts->content ? git_pointer_parse(facts->content) : NULL;
    const char *named = facts->kind == WRITE_SYMLINK ? hearing->op->link_text : written;
    autofree char *git_dir = named ? git_pointer_target(facts->path, named) : NULL;
    if (git_dir || facts->kind == WRITE_MKDIR)
        hear_new_work_tree(hearing, facts->path, git_dir ? git_dir : facts->path);
    note_new_repository(hearing->ruling, facts->path);
}

/* Such as .venv/bin/git. What else a package manager puts there runs only if it is asked for. */
static bool shadows_program(const struct judge *judge, const char *path)
{
    bool on_path = false;
    for_each_string (directory, &judge->search_path) {
        const char *name = path_below(path, *directory);
        autofree char *later = on_path ? path_join(*directory, path_name(path)) : NULL;
        if (later && !path_within(later, judge->policy->workspace) && access(later, X_OK) == 0)
            return true;
        on_path |= name && name == path_name(path);
    }
    return false;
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
    enum meeting meeting = hearing->scratch ? MET : nested_meet(hearing->judge, end->path);
    if (meeting == MET_SHORTAGE)
        hearing_lacks_resources(hearing);
    if (!hearing->scratch) {
        facts.role = git_locate(end->path, folded, &git_dir);
        if (creates_name(facts.kind) && completes_git_shape(hearing, end, folded))
            completed = path_parent(end->path);
    }
    if (completed && facts.role == GIT_ORDINARY)
        facts.role = git_role_of(path_name(folded));
    facts.git_dir = git_dir ? git_dir : completed;

    autobuf struct buf previous = {0};
    autofree char *work_tree = NULL;
    if (git_role_has_content(facts.role)) {
        if (!facts.previous &&
            (end_read(end, MOST_CONTENT_BYTES, &previous) == 0 || errno == ENOENT))
            facts.previous = &previous;
        if (source && facts.kind == WRITE_OPEN)
            facts.content = read_incoming(hearing->ruling, source);
        facts.leads_to_git_dir = leads_to_git_dir(hearing->judge, &facts, hearing->op->link_text);
        if (facts.role == GIT_CONFIG)
            facts.misplacing_key = misplacing_key(hearing->judge, &facts, &work_tree);
        hearing->ruling->needs_exclusive |= facts.kind == WRITE_OPEN;
    }
    if (hearing_ask(hearing, facts) && source && facts.content)
        hearing->ruling->incoming.path = xstrdup(source->path);
    if (creates_name(facts.kind) && shadows_program(hearing->judge, end->path))
        hearing_report(hearing, end->path, "your PATH finds this before the program of that name");
    hear_configured_work_tree(hearing, facts.git_dir, work_tree);
    if (facts.kind != WRITE_REMOVE || facts.moved)
        hearing_meets(hearing, end->path, meeting);
    if (facts.role == GIT_POINTER && creates_name(facts.kind))
        hear_new_dot_git(hearing, &facts);
    if (completed) {
        audit_git_dir(hearing, &(struct judge_end){-1, completed}, completed);
        note_new_repository(hearing->ruling, completed);
    }
    return facts.role;
}

static enum walk_step hear_moved_entry(void *context, const struct judge_end *entry, mode_t type)
{
    struct hearing *hearing = context;
    autofree char *to = path_join(hearing->to, path_below(entry->path, hearing->from));
    (void)hearing_ask(
        hearing, (struct write_facts){.kind = WRITE_REMOVE, .moved = true, .path = entry->path});
    (void)hearing_ask(
        hearing, (struct write_facts){.kind = creation_of_type(type), .moved = true, .path = to});
    if (hearing_refused(hearing))
        return WALK_STOP;
    bool deeper = S_ISDIR(type) && (write_move_needs_walk(&hearing->judge->scope, entry->path, to));
    return deeper ? WALK_INTO : WALK_PAST;
}

static void hear_directory_move(struct hearing *hearing, const struct judge_end *from,
                                const char *to)
{
    hearing->ruling->moves_directory = true;
    if (write_move_needs_walk(&hearing->judge->scope, from->path, to))
        hearing_walk(hearing, from, to, hear_moved_entry);
    if (!hearing->scratch)
        audit_move(hearing, from, to);
}

static enum git_role hear_move(struct hearing *hearing, const struct judge_end *from,
                               const struct judge_end *to)
{
    struct stat status;
    if (end_stat(from, &status) < 0)
        status.st_mode = S_IFREG;
    (void)hear_change(hearing, from, (struct write_facts){.kind = WRITE_REMOVE, .moved = true},
                      NULL);
    struct write_facts arrival = {.kind = creation_of_type(status.st_mode), .moved = true};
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
                       (struct write_facts){.kind = creation_of_type(status.st_mode)}, NULL);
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
    const char *alias = NULL;
    if (!protected_alias(hearing->judge, op->existing, &alias))
        hearing_lacks_resources(hearing);
    else if (alias)
        (void)hear_change(hearing, &(struct judge_end){-1, alias},
                          (struct write_facts){.kind = WRITE_TRUNCATE}, NULL);
}

/* Under the mutex. */
static void begin_scope(struct judge *judge)
{
    if (judge->scope.policy)
        return;
    uint64_t seed = (uint64_t)now_ms();
    write_scope_init(&judge->scope, judge->policy);
    reach_find(judge->policy, &judge->reach);
    (void)!getrandom(&seed, sizeof seed, 0);
    atomic_store(&judge->seed, seed);
}

void judge_pin(struct judge *judge, const char *path)
{
    struct fence_cause cause = {.kind = secret_file_is_git_config(path) ? FENCE_STAYS : FENCE_DENY,
                                .reason = "a file with secrets is withheld here"};
    (void)pthread_mutex_lock(&judge->mutex);
    begin_scope(judge);
    write_scope_add(&judge->scope, path, cause);
    (void)pthread_mutex_unlock(&judge->mutex);
}

bool judge_prepare(struct judge *judge)
{
    if (atomic_load(&judge->surveyed))
        return true;
    (void)pthread_mutex_lock(&judge->mutex);
    begin_scope(judge);
    if (!atomic_load(&judge->surveyed)) {
        judge->scope.incomplete = false;
        survey_start(judge);
        atomic_store(&judge->surveyed, !judge->scope.incomplete);
    }
    (void)pthread_mutex_unlock(&judge->mutex);
    return atomic_load(&judge->surveyed);
}

static bool is_scratch(const struct judge *judge, const struct judge_op *op)
{
    return reach_is_private(&judge->reach, op->target.path) &&
           (!op->source.path || reach_is_private(&judge->reach, op->source.path));
}

void rule_on(struct judge *judge, const struct judge_op *op, struct ruling *ruling)
{
    *ruling = (struct ruling){0};
    struct hearing hearing = {.judge = judge, .op = op, .ruling = ruling};
    if (!judge_prepare(judge)) {
        hearing_lacks_resources(&hearing);
        return;
    }
    hearing.scratch = is_scratch(judge, op);
    if (op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE) {
        ruling->needs_exclusive = true;
        ruling->role = hear_move(&hearing, &op->source, &op->target);
        if (op->kind == WRITE_EXCHANGE)
            (void)hear_move(&hearing, &op->target, &op->source);
    } else if (op->kind == WRITE_LINK) {
        ruling->role = hear_link(&hearing);
    } else {
        struct write_facts facts = {.kind = op->kind,
                                    .content = op->content,
                                    .previous = op->previous,
                                    .locks_out = op->locks_out};
        ruling->role = hear_change(&hearing, &op->target, facts, NULL);
    }
    hear_alias(&hearing);
    if (ruling->new_repository && !hearing_refused(&hearing))
        nested_forget(judge, ruling->new_repository);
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
    free(ruling->new_repository);
    checked_file_free(&ruling->incoming);
    for (size_t i = 0; i < ruling->present_count; i++)
        checked_file_free(&ruling->present[i]);
    free(ruling->present);
    strv_free(&ruling->reported);
    *ruling = (struct ruling){0};
}
