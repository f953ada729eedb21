/* Questions that the checker asks the launcher, and waits for. */
#pragma once

#include "lib/checks/state.h"
#include "lib/protocol/git_question.h"
#include "lib/protocol/msg.h"

/* The body is `head`, the path, a NUL and `content`. Returns 0, or -1 with errno set to the
 * launcher's answer; EBUSY if there is none. */
MUST_USE int launcher_ask(const struct checker *checker, enum msg_type type, const struct buf *head,
                          const char *path, const struct buf *content);
/* `content` may be NULL. */
bool launcher_ask_git(const struct checker *checker, enum git_question question, const char *path,
                      mode_t mode, const struct buf *content);
