/* An unprivileged overlay answers EXDEV when a directory of the real workspace is renamed. */
#pragma once

/* Call it after renameat2() gave EXDEV, with the same arguments; each name is one component. If
 * both ends are on one overlay mount, moves the directory entry by entry, and moves it back after
 * a failure. Returns 0, or -1 with errno set: EXDEV again where that was the true answer. It
 * follows no link. Keep other writes out meanwhile, because the steps are not atomic. */
int stage_move_directory(int from_parent, const char *from, int to_parent, const char *to,
                         unsigned flags);
