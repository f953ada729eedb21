/* Collects the verdicts on the single changes of one operation, and keeps the worst. */
#pragma once

#include "judge/files.h"
#include "judge/state.h"

struct hearing {
    struct judge *judge;
    const struct judge_op *op;
    struct ruling *ruling;
    bool scratch;
    const char *from; /* during a walk: the directory, and the path that it will have */
    const char *to;
};

bool hearing_refused(const struct hearing *hearing);
/* Refuses the operation because a fact could not be found. */
void hearing_lacks_resources(struct hearing *hearing);
/* Refuses it if the meeting says that a repository around the path escaped the survey. */
void hearing_meets(struct hearing *hearing, const char *path, enum meeting meeting);
void hearing_report(struct hearing *hearing, const char *path, const char *reason);
/* Fills in the facts that follow from the path, and asks. Returns whether the content decided. */
bool hearing_ask(struct hearing *hearing, struct write_facts facts);
/* Visits what is beneath a directory that is to have the path `to`. The visitor's context is a
 * hearing. A directory that cannot be searched is refused. */
void hearing_walk(struct hearing *hearing, const struct judge_end *directory, const char *to,
                  enum walk_step (*visit)(void *, const struct judge_end *, mode_t));

/* The operation that makes a file of this type. */
enum write_op creation_of_type(mode_t type);
