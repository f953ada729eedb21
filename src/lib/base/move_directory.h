/* An unprivileged overlay answers EXDEV when a directory of the real workspace is renamed. This
 * makes plain system calls, because the library that is preloaded under gVisor has it too. */
#pragma once

/* The copy's name while it is built. What a killed run leaves of it is no change. */
#define MOVE_PREFIX ".bawn-move-"

/* Call it after renameat2() gave EXDEV; each name is one component. If both ends are on one mount,
 * builds the directory again from links to its files, renames that into place, and then removes the
 * source, so one of the two is whole at every moment. Returns 0, or -1 with errno set: EXDEV again
 * where that was the true answer. It follows no link. Keep other writes out meanwhile. */
int stage_move_directory(int from_parent, const char *from, int to_parent, const char *to,
                         unsigned flags);
