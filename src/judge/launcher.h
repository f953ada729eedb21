/* Questions that the judge asks the launcher, and waits for. */
#pragma once

#include "base/msg.h"
#include "judge/git_question.h"
#include "judge/state.h"

/* The body is `head`, the path, a NUL and `content`. Returns 0, or -1 with errno set to the
 * launcher's answer; EBUSY if there is none. */
MUST_USE int launcher_ask(const struct judge *judge, enum msg_type type, const struct buf *head,
                          const char *path, const struct buf *content);
/* `content` may be NULL. */
bool launcher_ask_git(const struct judge *judge, enum git_question question, const char *path,
                      mode_t mode, const struct buf *content);
