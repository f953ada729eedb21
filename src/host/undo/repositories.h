/* A repository's files depend on each other, so not each is taken back by itself. */
#pragma once

#include "host/undo/changes.h"

/* Corrects the states that were judged path by path. */
void undo_keep_repositories_whole(struct undo_changes *changes);
