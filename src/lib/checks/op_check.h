/* Collects the verdicts on the single changes of one operation, and keeps the worst. */
#pragma once

#include "lib/checks/files.h"
#include "lib/checks/state.h"

struct op_check {
    struct checker *checker;
    const struct file_op *op;
    struct op_verdict *op_verdict;
    bool scratch;
    bool skips_git;   /* nothing outside uses a repository there, or its path leads elsewhere */
    const char *from; /* during a walk: the directory, and the path that it will have */
    const char *to;
};

bool op_check_refused(const struct op_check *op_check);
/* Refuses the operation because a fact could not be found. */
void op_check_lacks_resources(struct op_check *op_check);
/* Refuses it if the meeting says that a repository around the path escaped the survey. */
void op_check_meets(struct op_check *op_check, const char *path, enum meeting meeting);
void op_check_report(struct op_check *op_check, const char *path, const char *reason);
/* Fills in the facts that follow from the path, and asks. Returns whether the content decided. */
bool op_check_ask(struct op_check *op_check, struct write_facts facts);
/* Visits what is beneath a directory that is to have the path `to`. The visitor's context is a
 * check. A directory that cannot be searched is refused. */
void op_check_walk(struct op_check *op_check, const struct file_place *directory, const char *to,
                   enum walk_step (*visit)(void *, const struct file_place *, mode_t));

/* The operation that makes a file of this type. */
enum write_op creation_of_type(mode_t type);
