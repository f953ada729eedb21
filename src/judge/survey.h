/* Finds what the protected names lead to: the targets of links, and the hooks and includes that
 * git's settings name. It looks only at fixed places, never through the tree. Each function sets
 * scope->incomplete if it ran short of descriptors or memory, and can then be called again. */
#pragma once

#include "policy/write_scope.h"

/* The built-in names, the policy's rules, and the repositories around the workspace. Adds the
 * `.git` of each of those to `repositories`. */
void survey_start(struct write_scope *scope, struct strv *repositories);
/* A repository met later, by the real path of its `.git`. */
void survey_repository(struct write_scope *scope, const char *dot_git);

/* Protects the links that the absolute `path` passes through, and where it ends. */
void survey_follow(struct write_scope *scope, const char *path, struct fence_cause cause);
/* The same for the links in a directory, within a small budget. */
void survey_links_below(struct write_scope *scope, const char *directory, struct fence_cause cause);

/* For survey_start(): the user's git settings and each repository at one of these directories. */
void survey_git(struct write_scope *scope, const struct strv *directories,
                struct strv *repositories);
