/* The checker's lock, extended to the user's other sandboxes, whose renames could otherwise fall
 * between a verdict here and its act. In one file, each directory has a range of bytes within that
 * of its parent. A rename locks the range of its grant, and any other call only a byte of its own
 * in the range of its path. So sandboxes with unrelated grants never wait for each other, and the
 * file needs no read locks and no read permission: a command that could see it could not lock it.
 */
#pragma once

#include <stdbool.h>

struct call;

/* Under call_lock(), with a real path that has just been read. Returns true if it had to lock, and
 * then the path must be read again. It gives up what the call held before. */
bool interlock_take(struct call *call, const char *path);
/* Keeps every change out, anywhere. For an exclusive call, before it resolves. */
void interlock_take_all(struct call *call);
void interlock_release(struct call *call);
