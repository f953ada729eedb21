/* Filters a command's output for the user's terminal. Sequences that draw pass unchanged. Those
 * that read or act outside the screen, such as on the clipboard, on files or on the window, are
 * dropped, and so is every control string that is not known. No I/O happens here.
 *
 * A sequence is held until it is whole, so the terminal never sees the start of one that it could
 * finish in another way than this parser does. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>

enum escape_state {
    ESCAPE_NONE,
    ESCAPE_CHARACTER, /* within the bytes of one UTF-8 character */
    ESCAPE_STARTED,
    ESCAPE_CONTROL,     /* CSI */
    ESCAPE_STRING,      /* OSC, DCS, APC, PM or SOS */
    ESCAPE_STRING_ENDS, /* after an ESC within one */
};

/* Zero-initialise it, and free `held`. */
struct escape_filter {
    enum escape_state state;
    struct buf held;
    bool spoiled; /* what is held was too long or ill-formed, and will be dropped */
    bool dropped_clipboard;
};

/* Takes the next byte of the output, and adds to `out` whatever may now be shown. */
void escape_filter_put(struct escape_filter *filter, unsigned char byte, struct buf *out);
