/* Which versions of a protected name git may put in the work tree: those in the user's own history,
 * those that the work tree has held, and what git makes by merging them.
 *
 * A sandbox can commit anything. So before its first write to the repository, the tips of the
 * history are noted in STATE/git-versions/ID/open.*, and afterwards each version of a protected
 * name that has arrived since is entered in the record beside them. Until then, the oldest such
 * note stands for the user's history in every run. A line of the record, version 1, is "-" for a
 * version that a sandbox brought or "+" for one that the work tree held, the object's name, a
 * space, the path and a NUL; the last one counts. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

#define GIT_VERSION_BROUGHT "a new version is in a commit or the index, for git to check out later"

/* Initialise `policy`, and the rest with zero. Paths are absolute and in the workspace. */
struct git_versions {
    const struct policy *policy;
    char *git_dir; /* NULL until the first use that finds a repository */
    char *state;
    char *note; /* this run's, or NULL */
    int note_lock;
    struct buf tips;
    struct buf named; /* those commits that had a branch or a tag at the first removal */
    struct removed_file *removed;
    size_t removed_count;
};

/* Call it before a sandbox's first write to the repository. It does nothing a second time. */
void git_versions_begin(struct git_versions *versions);
/* Takes all that the repository holds now for the user's, if it was cloned from a place that no
 * sandbox can write. */
void git_versions_adopt_clone(struct git_versions *versions);

/* Whether the user's history or index has had something at or beneath the path. */
bool git_versions_know(struct git_versions *versions, const char *path);
/* Whether the path may get this content, which is the text of a link with S_IFLNK as `type`. */
bool git_versions_admit(struct git_versions *versions, const char *path, mode_t type,
                        const struct buf *content);
/* Whether the newest stash has this content among its untracked files. */
bool git_versions_stashed(struct git_versions *versions, const char *path,
                          const struct buf *content);
/* For a path that the user has committed: whether some branch or tag of theirs, or the commit that
 * is checked out, lacks it, or the commit that added it has been reverted. */
bool git_versions_lack(struct git_versions *versions, const char *path);
/* Notes what the work tree holds at a path that is about to be replaced or removed. */
void git_versions_remember(struct git_versions *versions, const char *path, mode_t mode,
                           const struct buf *content);
/* If nothing is at the path, writes the last such content again, or an earlier one that was not
 * committed. */
bool git_versions_put_back(const struct git_versions *versions, const char *path);

/* Ends what git_versions_begin() began, and frees the rest. Adds the protected paths of which
 * commits or the index now have a version that is not the user's. Unless `restored` is NULL, it
 * puts back each remembered file that is gone and that the user's history does not lack. */
void git_versions_end(struct git_versions *versions, struct strv *brought, struct strv *restored);
