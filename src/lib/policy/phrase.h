/* The guard says why by a name, such as "@PATH_HIDDEN". Only a program that talks to the user links
 * the sentences. */
#pragma once

#include "lib/base/error.h"

enum {
#define PHRASE(name, text) PHRASE_##name,
#include "lib/policy/phrases.def"
#undef PHRASE
};

/* The name as a constant string. One that is not in phrases.def does not compile. */
#define SAY(name) (&"@" #name[0 * PHRASE_##name])

/* The text, with the sentence in place of a name at its start. The caller frees it. */
MUST_USE char *phrase_expand(const char *text);
void phrase_expand_error(struct error *err);
