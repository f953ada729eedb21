#include "lib/checks/audit.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/placement.h"
#include "lib/policy/protected.h"

/* git writes a .git file before it fills the directory that the file names, so a place among a git
 * directory's worktrees or modules counts too, and so does a free name: whatever becomes a git
 * directory there is judged then. A private path means another one outside. */
static bool names_guarded_git_dir(const struct checker *checker, const char *pointer,
                                  const char *named)
{
    autofree char *parent = path_parent(pointer);
    autofree char *joined = path_join(parent, named);
    autofree char *real = real_path(joined);
    path_clean(joined);
    if (reach_is_private(&checker->reach, real) || reach_is_private(&checker->reach, joined) ||
        path_within(joined, "/proc") || path_within(joined, "/dev/fd") ||
        !write_rule_covering(checker->policy, KEY_ALLOW_WRITE, real))
        return false;
    struct stat status;
    if (lstat(real, &status) < 0 && errno == ENOENT)
        return true;
    for (const char *at = real; at; at = strchr(at + 1, '/')) {
        if (!starts_with(at, "/worktrees/") && !starts_with(at, "/modules/"))
            continue;
        autofree char *owner = xstrndup(real, (size_t)(at - real));
        if (git_is_surely_guarded(owner))
            return true;
    }
    return git_is_surely_guarded(real);
}

static bool is_among_worktrees(const char *git_dir)
{
    autofree char *parent = path_parent(git_dir);
    autofree char *common = path_parent(parent);
    return streq(path_name(parent), "worktrees") && git_is_surely_guarded(common);
}

bool leads_to_git_dir(const struct checker *checker, const struct write_facts *facts,
                      const char *link_text)
{
    if (facts->role == GIT_COMMONDIR)
        return is_among_worktrees(facts->git_dir);
    if (facts->role != GIT_POINTER)
        return false;
    autofree char *written = facts->content ? git_pointer_parse(facts->content) : NULL;
    const char *named = facts->kind == WRITE_SYMLINK ? link_text : written;
    return named && names_guarded_git_dir(checker, facts->path, named);
}

/* Judges an entry of check->from as if it were being put into the git directory check->to. */
static enum walk_step audit_entry(void *context, const struct file_place *entry, mode_t type)
{
    struct op_check *op_check = context;
    const char *relative = path_below(entry->path, op_check->from);
    autofree char *folded = protected_fold(relative);
    enum git_role role = git_role_of(folded);
    if (role == GIT_ORDINARY || role == GIT_TODO)
        return WALK_PAST;
    autofree char *path = path_join(op_check->to, relative);
    autobuf struct buf content = {0};
    struct stat status;
    bool known = git_role_has_content(role) && S_ISREG(type) && end_stat(entry, &status) == 0 &&
                 end_read(entry, MOST_CONTENT_BYTES, &content) == 0;
    struct write_facts facts = {.kind = creation_of_type(type),
                                .path = path,
                                .role = role,
                                .git_dir = op_check->to,
                                .content = known ? &content : NULL,
                                .previous = &(struct buf){0}};
    facts.leads_to_git_dir = leads_to_git_dir(op_check->checker, &facts, NULL);
    autofree char *work_tree = NULL;
    if (role == GIT_CONFIG)
        facts.misplacing_key = misplacing_key(op_check->checker, &facts, &work_tree);
    if (op_check_ask(op_check, facts) && known) {
        struct op_verdict *op_verdict = op_check->op_verdict;
        op_verdict->present =
            array_grow(op_verdict->present, op_verdict->present_count, sizeof *op_verdict->present);
        op_verdict->present[op_verdict->present_count++] =
            (struct checked_file){xstrdup(entry->path), content, status.st_mode};
        content = (struct buf){0};
    }
    check_configured_work_tree(op_check, op_check->to, work_tree);
    if (op_check_refused(op_check))
        return WALK_STOP;
    return role == GIT_HOOKS || role == GIT_REMOTES ? WALK_INTO : WALK_PAST;
}

void audit_git_dir(struct op_check *op_check, const struct file_place *directory, const char *to)
{
    bool earlier = op_check_refused(op_check);
    op_check_walk(op_check, directory, to, audit_entry);
    check_new_git_dir(op_check, directory->path, to);
    /* The file at fault is not the one that was asked for, so no draft can help. */
    if (!earlier && op_check_refused(op_check))
        op_check->op_verdict->worst.by_content = false;
}

bool completes_git_shape(struct op_check *op_check, const struct file_place *end,
                         const char *folded)
{
    unsigned mark = git_mark_of(path_name(folded));
    if (!mark)
        return false;
    const char *name = path_name(folded);
    if (name - folded >= (ptrdiff_t)strlen("/.git/") &&
        starts_with(name - strlen("/.git/"), "/.git/"))
        return false;
    op_check->op_verdict->needs_exclusive = true;
    autofree char *parent = path_parent(end->path);
    unsigned unknown = 0;
    unsigned marks = git_marks_at(end_directory(end), end->directory >= 0 ? "." : parent, &unknown);
    return !git_shape_is_complete(marks) && git_shape_is_complete(marks | unknown | mark);
}

/* A commondir is relative, so moving its directory or the one above changes what it names. */
static enum walk_step audit_if_worktree(void *context, const struct file_place *entry, mode_t type)
{
    struct op_check *op_check = context;
    unsigned unknown = 0;
    if (S_ISDIR(type) &&
        ((git_marks_at(entry->directory, end_name(entry), &unknown) | unknown) & MARK_COMMONDIR)) {
        autofree char *to = path_join(op_check->to, end_name(entry));
        audit_git_dir(op_check, entry, to);
    }
    return op_check_refused(op_check) ? WALK_STOP : WALK_PAST;
}

/* A submodule's core.worktree is relative too. */
static enum walk_step audit_if_module(void *context, const struct file_place *entry, mode_t type)
{
    struct op_check *op_check = context;
    autofree char *parent = path_parent(entry->path);
    autofree char *name = protected_fold(end_name(entry));
    if (!S_ISDIR(type) ||
        (!streq(name, "modules") && !streq(name, "worktrees") && git_is_guarded(parent)))
        return WALK_PAST;
    if (git_is_guarded(entry->path) && !streq(path_name(parent), "worktrees")) {
        autofree char *to = path_join(op_check->to, path_below(entry->path, op_check->from));
        audit_git_dir(op_check, entry, to);
    }
    return op_check_refused(op_check) ? WALK_STOP : WALK_INTO;
}

static bool may_hold_modules(const struct checker *checker, const char *path, const char *folded)
{
    bool inside = ends_with(folded, "/.git") || strstr(folded, "/.git/");
    for_each_string (own, &checker->git.own)
        inside = inside || path_within(path, *own);
    return inside;
}

void audit_move(struct op_check *op_check, const struct file_place *from, const char *to)
{
    autofree char *old_path = protected_fold(from->path);
    autofree char *new_name = protected_fold(path_name(to));
    bool was_placed = streq(path_name(old_path), ".git") || strstr(old_path, "/worktrees/") ||
                      strstr(old_path, "/modules/");
    if (streq(new_name, ".git") || (was_placed && git_is_guarded(from->path)))
        audit_git_dir(op_check, from, to);
    if (streq(path_name(old_path), "worktrees"))
        op_check_walk(op_check, from, to, audit_if_worktree);
    if (streq(new_name, ".git") || may_hold_modules(op_check->checker, from->path, old_path))
        op_check_walk(op_check, from, to, audit_if_module);
}
