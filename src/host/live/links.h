/* Links that the command wants opened in the user's browser. A URL can carry data out, so only the
 * agent's sign-in hosts and the published ports need no question. */
#pragma once

#include "host/live/questions.h"

/* Zero-initialise it and set the first two. */
struct links {
    struct sandbox *sandbox;
    struct questions *questions;
    unsigned opened;
    json_int_t asked;
};

/* Returns 0 if it was opened, and otherwise says why not, or not yet. */
MUST_USE int links_open(struct links *links, const char *url, struct error *err);
