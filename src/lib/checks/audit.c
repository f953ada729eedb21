/* The git directory as a whole.
 *
 * The checker upholds one invariant: whatever has the shape of a git directory was either left so
 * by the user or judged. Changes inside one are judged by their role, and the change that completes
 * the shape is judged on everything that is already there. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/git_facts.h"
#include "lib/checks/op_check.h"
#include "lib/checks/survey.h"
#include "lib/policy/protected.h"

/* Judges an entry as if it were being put into the git directory entry->top. */
static bool audit_entry(struct op_check *check, const struct moved_entry *entry)
{
    autofree char *folded = protected_fold(entry->relative);
    enum git_role role = git_role_of(folded);
    if (role == GIT_ORDINARY || role == GIT_TODO)
        return false;
    struct checked_file file = {.path = xstrdup(entry->place->path)};
    bool known = git_role_has_content(role) && S_ISREG(entry->type) &&
                 checked_file_read(entry->place, &file);
    struct write_facts facts = {.kind = creation_of_type(entry->type),
                                .path = entry->future,
                                .role = role,
                                .git_dir = entry->top,
                                .content = known ? &file.content : NULL,
                                .previous = &(struct buf){0}};
    if (check_with_content(check, facts) && known)
        (void)array_add(check->present, check->present_count, file);
    else
        checked_file_free(&file);
    return role == GIT_HOOKS || role == GIT_REMOTES;
}

void audit_git_dir(struct op_check *check, const struct file_place *directory, const char *to)
{
    bool earlier = op_check_refused(check);
    op_check_walk(check, directory, to, audit_entry);
    check_new_git_dir(check, directory->path, to);
    /* The file at fault is not the one that was asked for, so no draft can help. */
    if (!earlier && op_check_refused(check))
        check->worst.by_content = false;
}

bool completes_git_shape(struct op_check *check, const struct file_place *end, const char *folded)
{
    unsigned mark = git_mark_of(path_name(folded));
    autofree char *folded_parent = mark ? path_parent(folded) : NULL;
    if (!mark || ends_with(folded_parent, "/.git"))
        return false;
    check->needs_exclusive = true;
    autofree char *parent = path_parent(end->path);
    const char *name = end->directory >= 0 ? "." : parent;
    return git_shape_is_complete(git_marks_at(end_directory(end), name, true) | mark) &&
           !git_shape_is_complete(git_marks_at(end_directory(end), name, false));
}

/* A commondir is relative, so moving its directory or the one above changes what it names. */
static bool audit_if_worktree(struct op_check *check, const struct moved_entry *entry)
{
    const struct file_place *place = entry->place;
    if (S_ISDIR(entry->type) &&
        (git_marks_at(place->directory, end_name(place), true) & MARK_COMMONDIR))
        audit_git_dir(check, place, entry->future);
    return false;
}

/* A submodule's core.worktree is relative too. */
static bool audit_if_module(struct op_check *check, const struct moved_entry *entry)
{
    autofree char *parent = path_parent(entry->place->path);
    autofree char *name = protected_fold(end_name(entry->place));
    if (!S_ISDIR(entry->type) ||
        (!streq_any(name, "modules", "worktrees") && git_is_guarded(parent)))
        return false;
    if (git_is_guarded(entry->place->path) && !streq(path_name(parent), "worktrees"))
        audit_git_dir(check, entry->place, entry->future);
    return true;
}

void audit_move(struct op_check *check, const struct file_place *from, const char *to)
{
    autofree char *old_path = protected_fold(from->path);
    autofree char *new_name = protected_fold(path_name(to));
    bool was_placed = streq(path_name(old_path), ".git") || strstr(old_path, "/worktrees/") ||
                      strstr(old_path, "/modules/");
    if (streq(new_name, ".git") || (was_placed && git_is_guarded(from->path)))
        audit_git_dir(check, from, to);
    if (streq(path_name(old_path), "worktrees"))
        op_check_walk(check, from, to, audit_if_worktree);
    if (streq(new_name, ".git") || ends_with(old_path, "/.git") || strstr(old_path, "/.git/") ||
        is_in_own_git_dir(check->checker, from->path))
        op_check_walk(check, from, to, audit_if_module);
}
