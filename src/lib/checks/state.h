/* What the checker's own files share. */
#pragma once

#include "lib/checks/checker.h"
#include "lib/checks/reach.h"
#include "lib/checks/undo_notices.h"
#include "lib/policy/write.h"

#include <pthread.h>

enum {
    MOST_TODO_LISTS = 32,
    LOOKED_IN_SLOTS = 1024,
    RECORDED_SLOTS = 1024,
    /* Of a file that is judged by its content. */
    MOST_CONTENT_BYTES = 4 << 20,
};

struct draft;

/* What the surveys have learnt of git. */
struct git_knowledge {
    /* These two are final once the checker has `surveyed`. */
    struct git_targets user;  /* from the system's and the user's config */
    struct strv own;          /* the common directories of the repositories around the workspace */
    struct strv repositories; /* each .git and other git directory that was surveyed */
    struct strv tracked;      /* the names of the targets that those repositories track */
    struct strv untracked;    /* new lines for the record of host/git/untracked.h */
    bool met_closed;          /* the last survey could not search a git directory */
};

struct checker {
    const struct policy *policy;
    int events;
    tracked_test *is_tracked;
    pthread_rwlock_t tree; /* checker_lock(); taken before `mutex` */
    struct write_scope scope;
    atomic_bool surveyed; /* `reach` is final once this is set */
    struct reach reach;
    struct strv search_path; /* PATH's real directories, if one is in the workspace; final too */
    bool has_link_globs;     /* for survey_glob_links() */
    atomic_size_t draft_count;
    atomic_size_t checkout_count;
    struct checkout *checkouts;    /* changes only under the exclusive lock */
    _Atomic pid_t failed_checkout; /* the git whose next index is refused, or 0 */
    atomic_bool git_announced;
    _Atomic uint64_t seed;
    _Atomic uint64_t looked_in[LOOKED_IN_SLOTS]; /* hashes of directories, for nested.c */
    _Atomic uint64_t recorded[RECORDED_SLOTS];   /* hashes of recent events */

    pthread_mutex_t mutex; /* for adding to `scope`, and for the rest */
    pthread_cond_t no_drafts;
    struct git_knowledge git;
    atomic_bool linked_known;
    struct strv linked; /* protected files that have several names; final once known */
    json_t *pinned;     /* by path, where its copy is or "" */
    struct draft *drafts;
    struct undo_notices undo;
    int todo_directories[MOST_TODO_LISTS];
    size_t todo_count;
};

/* A file that must be replaced by a copy of the content that was judged. */
struct checked_file {
    char *path;
    struct buf content;
    mode_t mode;
};

/* A verdict on a whole operation, and what acting on it takes. */
struct op_verdict {
    struct write_verdict worst;
    char *path;
    enum git_role role; /* of the target */
    bool needs_exclusive;
    bool moves_directory;
    char *new_repository;         /* NULL, or the .git or the git directory that it makes */
    struct checked_file incoming; /* a rename's source; its path is NULL if it can just move */
    struct checked_file *present; /* in a directory that becomes a git directory */
    size_t present_count;
    struct strv reported; /* the paths besides `path` that are reported */
};

#define autoop_verdict __attribute__((cleanup(op_verdict_free)))

/* checker.c. With checker->seed, the command cannot make one text pass for another. */
uint64_t checker_hash(uint64_t seed, const char *text, size_t len);

/* Where the copy is that stands for a pinned file without being mounted on it, or NULL. */
MUST_USE char *checker_copy_of(struct checker *checker, const char *path);

/* op_verdict.c */
MUST_USE bool checker_prepare(struct checker *checker); /* false if it ran short of resources */
void rule_on(struct checker *checker, const struct file_op *op, struct op_verdict *op_verdict);
void op_verdict_free(struct op_verdict *op_verdict);

/* Best first. */
enum meeting {
    MET,
    MET_DOUBT,    /* it will be tried again */
    MET_CLOSED,   /* a directory on the way cannot be searched */
    MET_TOO_LONG, /* the path of a repository on the way leaves no room to survey it */
    MET_SHORTAGE, /* of descriptors or memory */
};

/* nested.c. Surveys the repositories that hold `path`. */
MUST_USE enum meeting nested_meet(struct checker *checker, const char *path);
/* Under the exclusive lock: another tree or a new repository is about to be at this path. */
void nested_forget(struct checker *checker, const char *directory);

/* existing.c. Adds the protected paths that exist. Unless it must be `thorough`, it skips globs and
 * stops quietly at its limits. */
MUST_USE int existing_collect(struct checker *checker, bool thorough, struct strv *paths,
                              struct error *err);
/* Sets *alias if a protected path is the same file. False if it ran short of
 * resources. */
MUST_USE bool protected_alias(struct checker *checker, const struct stat *file, const char **alias);

/* draft.c. Under the exclusive lock. Returns a descriptor or a negative errno. */
int draft_open(struct checker *checker, const struct file_op *op, const struct buf *initial);
/* Answers an open of a file that has a draft already, with that draft. False if it has none. */
bool draft_join(struct checker *checker, const struct file_op *op, int *result);
/* Whether the operation opens a file that has a draft, and so needs the exclusive lock to join. */
bool draft_is_target(struct checker *checker, const struct file_op *op);
/* Waits for the drafts' threads. */
void drafts_wait(struct checker *checker);

/* record.c. Sends the events of a verdict, if it deserves any. */
void record_op_verdict(struct checker *checker, const struct file_op *op,
                       const struct op_verdict *op_verdict);
/* Notes a todo list, or the directory that brings one, for checker_finish(). */
void record_todo(struct checker *checker, const struct file_op *op);
/* Whether the caller is git with one of these words, which end in NULL, as an argument. */
bool caller_is_git(pid_t caller, const char *const *commands);
/* Adds the caller's program name, or its arguments with a NUL after each. */
void read_process_file(pid_t caller, const char *part, struct buf *out);

/* hidden_note.c. For an index.lock that is being made or removed. */
void note_hidden_paths(struct checker *checker, const struct file_op *op);
