/* Finds what the protected names lead to: the targets of links, and the hooks and includes that
 * git's settings name. It looks only at fixed places, never through the tree. Each function sets
 * scope->incomplete if it ran short of descriptors or memory, and can then be called again. They
 * need the checker's mutex. */
#pragma once

#include "lib/checks/tracked.h"

/* The built-in names, the policy's rules, and the repositories around the workspace. */
void survey_start(struct checker *checker);
/* A repository met later, by the real path of its `.git` or of its git directory. */
void survey_repository(struct checker *checker, const char *path);
/* Keeps links off the way to the real path `tree`, where a submodule is checked out. */
void survey_hold_work_tree(struct checker *checker, const char *git_dir, const char *tree);
/* Protects what a relative core.hooksPath names in the repository's work tree. */
void survey_relative_hooks(const struct repository *repository);
/* What a repository's own config names. This needs no mutex; false on a shortage. */
MUST_USE bool survey_read_targets(const struct repository *repository, struct git_targets *targets);

/* Protects the links that the absolute `path` passes through, and where it ends. */
void survey_follow(struct write_scope *scope, const char *path, struct restriction_cause cause);
/* The same for the links in a directory, within a small budget. */
void survey_links_below(struct write_scope *scope, const char *directory,
                        struct restriction_cause cause);
/* The same for the links in a directory that a deny glob names, if they end within `within`. */
void survey_glob_links(struct write_scope *scope, const char *directory, const char *within);

/* For survey_start(): the user's git settings and each repository at one of these directories. */
void survey_git(struct checker *checker, const struct strv *directories);
