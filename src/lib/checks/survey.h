/* Finds what the protected names lead to: the targets of links, and the hooks and includes that
 * git's settings name. It looks only at fixed places, never through the tree. A survey sets
 * scope->incomplete if it ran short of descriptors or memory, and can then be made again. */
#pragma once

#include "lib/checks/files.h"
#include "lib/checks/state.h"

/* Best first. */
enum survey_result {
    SURVEY_DONE,
    SURVEY_DOUBT,    /* it will be tried again */
    SURVEY_CLOSED,   /* a directory on the way cannot be searched */
    SURVEY_TOO_LONG, /* the path of a repository on the way leaves no room to survey it */
    SURVEY_SHORTAGE, /* of descriptors or memory */
};

struct repository {
    struct checker *checker;
    const char *work_tree; /* NULL if it has none */
    const char *git_dir;   /* these two may not exist yet */
    const char *common;
    bool own; /* the workspace's, or one around it */
};

/* nested.c. Surveys the repositories that hold `path`. */
MUST_USE enum survey_result nested_survey(struct checker *checker, const char *path);
/* Under the exclusive lock: another tree or a new repository is about to be at this path. */
void nested_forget(struct checker *checker, const char *directory);

/* What a repository's own config names. False on a shortage. */
MUST_USE bool survey_read_targets(const struct repository *repository, struct git_targets *targets);
/* Whether a real path is within one of checker->git.own. */
bool is_in_own_git_dir(const struct checker *checker, const char *path);
/* For the real path of a hooks directory or an include. */
bool target_is_tracked(const struct repository *repository, const char *path);

/* These two take and give up the checker's mutex, which everything below needs. */
void survey_begin(struct checker *checker);
MUST_USE enum survey_result survey_end(struct checker *checker);

/* The built-in names, the policy's rules, and the repositories around the workspace. */
void survey_start(struct checker *checker);
/* The first of those. Adds the directories that hold the workspace or the start, and the home. */
void survey_names(struct write_scope *scope, struct strv *directories);
/* walk_below(), whose failure counts only if it is a shortage. */
void survey_walk(struct write_scope *scope, const char *directory, struct walk *walk);
/* Protects the links that the absolute `path` passes through, and where it ends. */
void survey_follow(struct write_scope *scope, const char *path, struct restriction_cause cause);
/* The same for the links in a directory, within a small budget. */
void survey_links_below(struct write_scope *scope, const char *directory,
                        struct restriction_cause cause);
/* Both of those, the first only if the path passes through a link. */
void survey_links_at(struct write_scope *scope, const char *path, const char *reason);
/* Follows the links in a directory that a deny glob names, if they end within `within`. */
void survey_glob_links(struct write_scope *scope, const char *directory, const char *within);

/* survey_git.c. The user's git settings, and each repository at one of these directories. */
void survey_git(struct checker *checker, const struct strv *directories);
/* A repository met later, by the real path of its `.git` or of its git directory. */
void survey_repository(struct checker *checker, const char *path);
/* Keeps links off the way to the real path `tree`, where a submodule is checked out. */
void survey_hold_work_tree(struct checker *checker, const char *git_dir, const char *tree);
/* Protects what the relative ones among `hooks` and the user's hooks name in the directory. For a
 * nested repository, that lasts as long as the path `lasts_with`. */
void survey_relative_hooks(const struct repository *repository, const struct strv *hooks,
                           const char *directory, const char *lasts_with);

/* tracked.c. As target_is_tracked(), but remembers the answer for this run and later ones. */
bool target_note_if_tracked(const struct repository *repository, const char *path);

static inline struct restriction_cause built_in_cause(const char *reason)
{
    return (struct restriction_cause){.kind = RESTRICTION_PROTECT, .reason = reason};
}
