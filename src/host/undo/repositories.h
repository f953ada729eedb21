/* A repository's files depend on each other, so not each is taken back by itself. */
#pragma once

#include "host/undo/changes.h"

/* Corrects the states that the paths were given one by one. */
void repositories_judge(struct undo_changes *changes);
