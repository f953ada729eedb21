#include "lib/documents/parsers/parsers.h"

#include <utf8proc.h>

char *bawn_normalize(const char *text, bool composed)
{
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)text;
    return (char *)(composed ? utf8proc_NFC(bytes) : utf8proc_NFD(bytes));
}
