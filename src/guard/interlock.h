/* The judge's lock, extended to the user's other sandboxes, whose renames could otherwise fall
 * between a verdict here and its act. In one file, each filesystem has a range of bytes: a rename
 * locks all of it, and any other call only a byte of its own. So the file needs no read locks and
 * no read permission, and a command that could see it still could not lock it. */
#pragma once

struct call;
struct statx;

/* Under call_lock(), before a real path on that filesystem is read. Only the first filesystem of
 * a call is locked, since no call succeeds across two. */
void interlock_take(struct call *call, const struct statx *status);
/* Keeps every change out, on any device. For an exclusive call, before it resolves. */
void interlock_take_all(struct call *call);
void interlock_release(struct call *call);
