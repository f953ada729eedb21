/* Init starts as a copy of the launcher. Before the command starts, it overwrites every secret and
 * every removed variable that it inherited. Freed memory needs no care: see cli/wipe_on_free.c. */
#pragma once

#include "sandbox/launch.h"

/* Wipes what finished calls have left on the main thread's stack, beneath the caller's frame. */
void forget_stack(void);

/* Wipes bawn's arguments, the variables that the policy removes, and the rules that can hold a
 * secret. Call it once the command's process has been forked, and before the guard starts. */
void forget_inherited(const struct launch *launch);

/* Wipes the value of the variable that a MSG_PROVIDE_ENV replaces: it may hold a secret's copy. */
void forget_variable(const struct launch *launch, const char *change);

/* A shallow copy of the policy without those rules, for a live update. Do not free it. */
struct policy policy_less_secrets(const struct policy *policy);
