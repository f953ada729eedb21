/* What the checker's own files share. */
#pragma once

#include "lib/base/lock.h"
#include "lib/checks/checker.h"
#include "lib/checks/reach.h"
#include "lib/checks/undo_notices.h"
#include "lib/policy/write.h"
#include "lib/protocol/git_question.h"
#include "lib/protocol/msg.h"

enum {
    MOST_TODO_LISTS = 32,
    LOOKED_IN_SLOTS = 1024,
    RECORDED_SLOTS = 1024,
    /* Of a file that is judged by its content. */
    MOST_CONTENT_BYTES = 4 << 20,
};

/* What the surveys have learnt of git. */
struct git_knowledge {
    /* The common directories of the repositories around the workspace; final once `surveyed`. */
    struct strv own;
    struct strv repositories; /* each .git and other git directory that was surveyed */
    struct strv tracked;      /* the names of the targets that those repositories track */
    struct strv untracked;    /* new lines for the record of host/git/untracked.h */
    bool met_closed;          /* the last survey could not search a git directory */
};

struct checker {
    const struct policy *policy;
    int events;
    tracked_test *is_tracked;
    cover_finder *find_cover;
    void *covers_owner;
    pthread_rwlock_t tree; /* checker_lock(); taken before `mutex` */
    struct write_scope scope;
    atomic_bool surveyed; /* `reach` is final once this is set */
    struct reach reach;
    struct strv search_path; /* PATH's real directories, if one is in the workspace; final too */
    bool has_link_globs;     /* for survey_glob_links() */
    atomic_size_t draft_count;
    atomic_size_t checkout_count;
    struct draft *drafts; /* these two change only under the exclusive lock */
    struct checkout *checkouts;
    _Atomic pid_t failed_checkout; /* the git whose next index is refused, or 0 */
    atomic_bool git_announced;
    _Atomic uint64_t seed;
    _Atomic uint64_t looked_in[LOOKED_IN_SLOTS]; /* hashes of directories, for nested.c */
    _Atomic uint64_t recorded[RECORDED_SLOTS];   /* hashes of recent events */

    pthread_mutex_t mutex; /* for adding to `scope`, and for the rest */
    struct git_knowledge git;
    atomic_bool linked_known;
    struct strv linked; /* protected files that have several names; final once known */
    json_t *pinned;     /* a set of paths */
    struct undo_notices undo;
    int todo_directories[MOST_TODO_LISTS];
    size_t todo_count;
};

/* checker.c. With checker->seed, the command cannot make one text pass for another. */
uint64_t checker_hash(uint64_t seed, const char *text, size_t len);
/* Where the cover is that stands for a path without being mounted on it, or NULL. */
MUST_USE char *checker_cover_of(const struct checker *checker, const char *path);
/* Makes the first survey, unless that is done. False if it ran short of resources. */
MUST_USE bool checker_prepare(struct checker *checker);
/* Frees what the surveys found. */
void checker_forget_surveys(struct checker *checker);

/* launcher.c. The body is `head`, the path, a NUL and `content`. Returns 0, or -1 with errno set to
 * the launcher's answer; EBUSY if there is none. */
MUST_USE int launcher_ask(const struct checker *checker, enum msg_type type, const struct buf *head,
                          const char *path, const struct buf *content);
/* `content` may be NULL. */
bool launcher_ask_git(const struct checker *checker, enum git_question question, const char *path,
                      mode_t mode, const struct buf *content);

/* existing.c. Adds the protected paths that exist. Unless it must be `thorough`, it skips globs and
 * stops quietly at its limits. */
MUST_USE int existing_collect(struct checker *checker, bool thorough, struct strv *paths,
                              struct error *err);
/* Sets *alias if a protected path is the same file. False if it ran short of resources. */
MUST_USE bool protected_alias(struct checker *checker, const struct stat *file, const char **alias);

/* draft.c. Under the exclusive lock. Returns a descriptor or a negative errno. */
int draft_open(struct checker *checker, const struct file_op *op, const struct buf *initial);
/* Under either lock: the draft of the file that the operation opens, or NULL. */
struct draft *draft_find(struct checker *checker, const struct file_op *op);
/* Under the exclusive lock: answers that open. False if the draft was closed a moment ago. */
bool draft_join(struct draft *draft, int flags, int *result);

/* record.c. Sends the event for a write that is allowed and reported. */
void record_report(const struct checker *checker, const char *path, const char *reason);
/* Notes a todo list, or the directory that brings one, for checker_finish(). */
void record_todo(struct checker *checker, const struct file_op *op);
/* Adds a file of the caller's directory in /proc, or nothing if it cannot be read. */
void read_process_file(pid_t caller, const char *part, struct buf *out);
/* Whether its `comm` is one of these. That ends in a newline, and is "" if it cannot be read. */
bool caller_is_named(pid_t caller, const char *const *names);

/* grants.c. Adds the narrowest grants with which the operation would succeed the next time. */
void choose_grants(const struct policy *policy, const struct file_op *op, struct strv *grants);

/* hidden_note.c. For an index.lock that is being made or removed. */
void note_hidden_paths(struct checker *checker, const struct file_op *op);
