/* The checker gathers the facts that a write verdict needs from the filesystem and asks
 * verdict_write(). Every function may be called from any thread.
 *
 * To enforce, for each trapped call:
 *
 *     checker_settle(checker);
 *     checker_lock(checker, op.exclusive);     exclusive for renames, and after CHECKER_AGAIN
 *     resolve the parents and their real paths
 *     checker_admit(checker, &op, &result)
 *     on CHECKER_PROCEED, act on the parent and the last name without following a link
 *     checker_unlock(checker);
 *
 * The lock keeps a path true from its resolution to the act. Nothing that can block for long, such
 * as opening a FIFO, belongs under it: take an O_PATH descriptor there and reopen it afterwards. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/verdict.h"
#include "lib/policy/write_op.h"

#include <sys/stat.h>

struct checker;

struct file_place {
    int directory;    /* the parent (O_PATH will do), or -1 to go by the path */
    const char *path; /* real and clean; the last component is not followed */
};

struct file_op {
    enum write_op kind;
    struct file_place target; /* the name that is made, changed or removed */
    struct file_place source; /* WRITE_LINK, WRITE_RENAME and WRITE_EXCHANGE */
    const char *link_text;    /* WRITE_SYMLINK */
    int flags;                /* WRITE_OPEN: those of open(). WRITE_RENAME: of renameat2() */
    mode_t mode;    /* WRITE_MKDIR, or WRITE_OPEN with O_CREAT: after the caller's umask */
    bool locks_out; /* WRITE_METADATA: the owner could no longer read or search it */
    /* WRITE_OPEN by a trusted caller that writes exactly this to a new inode. It is needed only
     * where checker_wants_content() says so. */
    const struct buf *content;
    const struct buf *previous; /* with `content`: what the file holds now, or NULL to read it */
    /* The file that is to be changed or linked, if the caller has looked. With several names it
     * may be a protected file under another one. */
    const struct stat *existing;
    pid_t caller;   /* a thread of the caller, or 0. It shapes hints, never what is safe */
    bool exclusive; /* how the lock is held */
    bool unseen;    /* see checker_explain_unseen() */
};

typedef bool tracked_test(const struct policy *policy, const char *path);

/* `events` is a message socket for refusals and reported names, or -1. The policy must outlive
 * the checker. This does no I/O: links and git's settings are read before the first verdict.
 * Without `events`, by which it asks the launcher, `is_tracked` says whether git tracks a path. */
MUST_USE struct checker *checker_new(const struct policy *policy, int events,
                                     tracked_test *is_tracked);
void checker_free(struct checker *checker);

/* Goes on under a policy that allows more. Both policies must outlive the checker. */
void checker_widen(struct checker *checker, const struct policy *policy);
/* For the launcher. Protects what a protected name leads to where the guard cannot see that name,
 * as when ~/.bashrc is a link into the workspace. The policy's layout must be settled. */
void checker_protect_unseen_links(struct policy *policy);

/* Refuses changes to a file that was covered after the policy was loaded, and moves of the
 * directories above it. A git config can still be edited: the launcher is asked to do that. */
void checker_pin(struct checker *checker, const char *path);

/* Outside checker_lock(), before the caller has its new file. If that locks a pinned config, this
 * waits until the config's copy is up to date. */
void checker_note_created(struct checker *checker, const char *path);

/* Where covers are not mounted: the path of the one that stands for `path`, or NULL. */
typedef char *cover_finder(void *owner, const char *path);
/* Before the first verdict. */
void checker_find_covers_by(struct checker *checker, cover_finder *find, void *owner);

/* Whether the caller is git with one of these words as an argument. */
bool caller_is_git(pid_t caller, const char *const *commands);

struct explained_verdict {
    struct verdict verdict;
    char *path;   /* what the verdict is about: either end, or something beneath one */
    char *detail; /* such as the git config key at fault, or NULL */
    enum key remedies[MOST_REMEDIES]; /* the flags that together allow it */
};

/* The verdict alone: changes nothing, sends nothing and needs no lock. Free the result. */
void checker_check(struct checker *checker, const struct file_op *op,
                   struct explained_verdict *result);
void explained_verdict_free(struct explained_verdict *result);
/* The event that records a verdict (lib/protocol/event.h). */
MUST_USE json_t *explained_verdict_event(const struct explained_verdict *result,
                                         enum write_op kind);
/* Adds the new lines for the record of host/git/untracked.h. With `events`, they were sent. */
void checker_list_untracked(struct checker *checker, struct strv *lines);
/* Whether the verdict on a file of this name can depend on its content. */
bool checker_wants_content(const char *path);

enum checker_step {
    CHECKER_PROCEED, /* allowed: do it */
    CHECKER_AGAIN,   /* unlock, and start again with the exclusive lock */
    /* Refused, or done by the checker. *result is the call's: a negative errno, 0, or for
     * WRITE_OPEN a close-on-exec descriptor to hand over and close. */
    CHECKER_ANSWERED,
};

/* Judges, records the event, and itself performs what must install a checked copy. For a path
 * without a special name this makes no system call, except one lstat() for a rename or a link, and
 * two for the first change in a directory. */
MUST_USE enum checker_step checker_admit(struct checker *checker, const struct file_op *op,
                                         int *result);

/* For a change that failed because its path is absent from the view: sends the refusal that it
 * would meet if the host has the path. Call it without the lock. */
void checker_explain_unseen(struct checker *checker, struct file_op op);

void checker_lock(struct checker *checker, bool exclusive);
void checker_unlock(struct checker *checker);

/* A file that is judged by content but opened in place is written to a draft, and installed when
 * the draft is closed. A thread waits for that; this call, made without the lock, makes sure that
 * it has happened before the command's next step. Without drafts it is one atomic load. */
void checker_settle(struct checker *checker);
/* Whether the descriptor is a draft's, and what it holds now would be refused. Call it without the
 * lock. Without drafts it is one atomic load. */
bool checker_will_refuse(struct checker *checker, int fd);
/* Call it when the command has ended, before its status is sent: settles the drafts and reports
 * the rebase todo lists that are left with commands. It may be called more than once. */
void checker_finish(struct checker *checker);
