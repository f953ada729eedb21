/* A draft is judged after its writer has closed it, too late for an error. So a copy is refused
 * ahead, by its source, and content that is refused later is kept under another name. */
#pragma once

#include "lib/checks/state.h"

/* Whether the caller of this open is about to copy a file whose content would be refused. If so,
 * the refusal has been recorded. This is a guess that only ever refuses more. */
bool refused_ahead(struct checker *checker, const struct file_op *op);

/* Saves what `content` holds beside the target, and records the refusal with that name. Without a
 * `op_verdict` it records a failure, whose cause is errno. */
void refused_keep(struct checker *checker, const struct file_op *op, struct op_verdict *op_verdict,
                  int content);
