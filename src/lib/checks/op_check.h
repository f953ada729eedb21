/* The check of one operation: the verdicts on its single changes, of which it keeps the worst. */
#pragma once

#include "lib/checks/files.h"
#include "lib/checks/state.h"

/* A file that must be replaced by a copy of the content that was judged. */
struct checked_file {
    char *path;
    struct buf content;
    mode_t mode;
};

struct op_check {
    struct checker *checker;
    const struct file_op *op;
    bool scratch;
    bool skips_git; /* nothing outside uses a repository there, or its path leads elsewhere */

    struct write_verdict worst;
    char *path;           /* what that is about; NULL before the first verdict */
    struct strv reported; /* the other paths that are reported */

    /* What acting on it takes. */
    enum git_role role; /* of the target */
    bool needs_exclusive;
    bool moves_directory;
    char *new_repository;         /* NULL, or the .git or the git directory that it makes */
    struct checked_file incoming; /* a rename's source; its path is NULL if it can just move */
    struct checked_file *present; /* in a directory that becomes a git directory */
    size_t present_count;
};

/* The operation must outlive the result. */
MUST_USE struct op_check op_check_run(struct checker *checker, const struct file_op *op);
/* This reads the mode and the content, and leaves the path alone. */
MUST_USE bool checked_file_read(const struct file_place *end, struct checked_file *file);
void checked_file_free(struct checked_file *file);
/* `hint` may be NULL. */
void op_check_refuse(struct op_check *check, const char *path, const char *reason,
                     const char *hint);
void op_check_free(struct op_check *check);
#define autocheck __attribute__((cleanup(op_check_free)))
bool op_check_refused(const struct op_check *check);
/* Refuses the operation because a fact could not be found. */
void op_check_lacks_resources(struct op_check *check);
void op_check_report(struct op_check *check, const char *path, const char *reason);
/* Fills in the facts that follow from the path, and asks. Returns whether the content decided. */
bool op_check_ask(struct op_check *check, struct write_facts facts);
/* The operation that makes a file of this type. No type counts as a regular file. */
enum write_op creation_of_type(mode_t type);

/* Visits what is beneath a directory that is to have the path `to`, until the operation is refused.
 * A directory that cannot be searched is refused. The visitor returns whether to enter. */
struct moved_entry {
    const struct file_place *place;
    mode_t type;
    const char *relative; /* to the directory */
    const char *top;      /* `to` */
    const char *future;   /* the two together */
};
typedef bool move_visitor(struct op_check *check, const struct moved_entry *entry);
void op_check_walk(struct op_check *check, const struct file_place *directory, const char *to,
                   move_visitor *visit);

/* audit.c. Whether making this name gives its parent the shape of a git directory. */
bool completes_git_shape(struct op_check *check, const struct file_place *end, const char *folded);
/* Judges what a directory holds as if it were being put into the git directory `to`. */
void audit_git_dir(struct op_check *check, const struct file_place *directory, const char *to);
/* Audits whatever git would read differently once a directory is renamed. */
void audit_move(struct op_check *check, const struct file_place *from, const char *to);

/* placement.c. As op_check_ask(), but also finds the facts of a pointer or a config. */
bool check_with_content(struct op_check *check, struct write_facts facts);
/* A .git is being made: judges what a relative core.hooksPath finds beside it. */
void check_new_dot_git(struct op_check *check, const struct write_facts *facts);
/* The same for the directory that is now at `present` and becomes a git directory. */
void check_new_git_dir(struct op_check *check, const char *present, const char *git_dir);

/* record.c. Sends the events of the verdict, if it deserves any. */
void record_check(const struct op_check *check);

/* refused.c. Whether the caller of this open is about to copy a file whose content would be
 * refused. If so, the refusal has been recorded. This is a guess that only ever refuses more. */
bool refused_ahead(struct checker *checker, const struct file_op *op);
/* Saves what `content` holds beside the target, and records the refusal with that name. */
void refused_keep(const struct op_check *check, int content);
/* The same for a failure, whose cause is an errno. */
void failed_keep(struct checker *checker, const struct file_place *target, int content, int cause);
