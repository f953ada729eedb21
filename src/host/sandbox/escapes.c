#include "host/sandbox/escapes.h"

#include "lib/base/text.h"

enum {
    ENQ = 0x05,
    BEL = 0x07,
    CAN = 0x18,
    SUB = 0x1a,
    ESC = 0x1b,
    DEL = 0x7f,
    MOST_CONTROL_BYTES = 256,
    /* A picture is one string. */
    MOST_STRING_BYTES = 16 << 20,
};

#define DIGITS "0123456789"

static bool only(const char *text, const char *letters)
{
    return text[strspn(text, letters)] == '\0';
}

/* Whether the text starts with one of the numbers in `list`, each of which is between spaces. */
static bool starts_with_number(const char *text, const char *list)
{
    size_t len = strspn(text, DIGITS);
    for (const char *at = list; len > 0 && (at = strchr(at, ' ')); at++) {
        if (strncmp(at + 1, text, len) == 0 && at[len + 1] == ' ')
            return true;
    }
    return false;
}

/* Terminals that read UTF-8 take U+0080 to U+009F for controls, which start and end strings. */
static bool is_plain_text(const char *text)
{
    uint32_t point = 0;
    for (size_t left = strlen(text), len = 0; left > 0; text += len, left -= len) {
        len = text_decode_utf8(text, left, &point);
        if (len == 0 || point < ' ' || (point >= DEL && point < 0xa0))
            return false;
    }
    return true;
}

/* These leave UTF-8 or turn on 8-bit controls, after which other bytes would start a sequence. */
static bool passes_escape(const char *body)
{
    return !streq(body, "\\") && !streq(body, " G") && (*body != '%' || streq(body, "%G"));
}

static bool passes_control(const char *body, char final)
{
    switch (final) {
    case 't': /* Of the window: its size in cells and pixels, and the stack of titles. */
        return starts_with_number(body, " 14 16 18 22 23 ");
    case 'y': /* A checksum of cells reads what was on the screen before the run. */
    case 'i': /* Printing, and dumps of the screen to a file. */
    case '|': /* The window's size, and reports on cells. */
    case ']': /* The Linux console's own, such as a switch to another. */
        return false;
    default:
        return true;
    }
}

static bool passes_link(const char *body)
{
    const char *target = strchr(body, ';');
    return target && (!target[1] ||
                      text_match(target, starts_with, TEXTS(";https://", ";http://", ";file://")));
}

/* OSC: titles, colours, the marks of a prompt, the size of text, progress and links. */
static bool passes_command(const char *body)
{
    if (!is_plain_text(body) || !strchr(";", body[strspn(body, DIGITS)]))
        return false;
    return starts_with_number(body, " 0 1 2 4 10 11 12 17 19 66 104 110 111 112 117 119 133 ") ||
           (starts_with(body, "9;4;") && only(body, DIGITS ";")) ||
           (starts_with(body, "8;") && passes_link(body + 2));
}

/* DCS: sixel pictures, and questions about the terminal's abilities. Some terminals type back a
 * question that they do not know, so its text is limited too. */
static bool passes_device_string(const char *body)
{
    if (streq_any(body, "$qm", "$qr", "$qs", "$q q", "$q\"p", "$q\"q", "=1s", "=2s"))
        return true;
    if (starts_with(body, "+q"))
        return only(body + 2, DIGITS "abcdefABCDEF;");
    return body[strspn(body, DIGITS ";")] == 'q' && is_plain_text(body);
}

/* APC: kitty's pictures, unless the terminal is to read them from a file, which it may then delete.
 */
static bool passes_picture(const char *body)
{
    const char *data = strchrnul(body, ';');
    for (const char *at = body; at < data; at++) {
        if (*at == 't' && at[1] == '=' && at[2] != 'd')
            return false;
    }
    return *body == 'G' && is_plain_text(body);
}

static bool passes_string(const char *held)
{
    return (*held == ']' && passes_command(held + 1)) ||
           (*held == 'P' && passes_device_string(held + 1)) ||
           (*held == '_' && passes_picture(held + 1));
}

static void enter(struct escape_filter *filter, enum escape_state state)
{
    filter->state = state;
    filter->spoiled = false;
    buf_truncate(&filter->held, 0);
}

static void hold(struct escape_filter *filter, unsigned char byte, size_t most)
{
    filter->spoiled |= filter->held.len >= most;
    if (!filter->spoiled)
        buf_add_char(&filter->held, (char)byte);
}

static void finish(struct escape_filter *filter, bool passes, const char *ending, struct buf *out)
{
    filter->dropped_clipboard |= starts_with(buf_text(&filter->held), "]52;");
    if (passes && !filter->spoiled)
        buf_printf(out, "\033%s%s", buf_text(&filter->held), ending);
    enter(filter, ESCAPE_NONE);
}

/* Bytes that are no UTF-8 pass for a terminal in another encoding, unless they are 8-bit controls
 * or could become the first half of one. */
static void put_stray(unsigned char byte, struct buf *out)
{
    if (byte < 0xa0 || byte == 0xc2)
        buf_add_text(out, "\xef\xbf\xbd");
    else
        buf_add_char(out, (char)byte);
}

static void put_in_character(struct escape_filter *filter, unsigned char byte, struct buf *out)
{
    struct buf *held = &filter->held;
    unsigned char lead = (unsigned char)held->data[0];
    bool continues = (byte & 0xc0) == 0x80;
    if (continues)
        buf_add_char(held, (char)byte);
    if (continues && held->len < 2U + (lead >= 0xe0) + (lead >= 0xf0))
        return;
    if (is_plain_text(held->data)) {
        buf_add(out, held->data, held->len);
    } else {
        for (size_t i = 0; i < held->len; i++)
            put_stray((unsigned char)held->data[i], out);
    }
    enter(filter, ESCAPE_NONE);
    if (!continues)
        escape_filter_put(filter, byte, out);
}

static void put_in_sequence(struct escape_filter *filter, unsigned char byte, struct buf *out)
{
    bool first = filter->state == ESCAPE_STARTED && filter->held.len == 0;
    hold(filter, byte, MOST_CONTROL_BYTES);
    const char *held = buf_text(&filter->held);
    if (first && byte == '[')
        filter->state = ESCAPE_CONTROL;
    else if (first && strchr("]P_^Xk", byte)) /* screen and tmux start a window's name with k. */
        filter->state = ESCAPE_STRING;
    else if (filter->state == ESCAPE_STARTED && byte >= '0')
        finish(filter, passes_escape(held), "", out);
    else if (byte >= '@')
        finish(filter, passes_control(held + 1, (char)byte), "", out);
}

static void put_in_string(struct escape_filter *filter, unsigned char byte, struct buf *out)
{
    const char *held = buf_text(&filter->held);
    if (filter->state == ESCAPE_STRING_ENDS) {
        finish(filter, byte == '\\' && passes_string(held), "\033\\", out);
        filter->state = ESCAPE_STARTED;
        escape_filter_put(filter, byte, out);
    } else if (byte == ESC) {
        filter->state = ESCAPE_STRING_ENDS;
    } else if (byte == CAN || byte == SUB || (byte == BEL && *held == ']')) {
        finish(filter, byte == BEL && passes_string(held), "\a", out);
    } else if (byte >= ' ') {
        hold(filter, byte, MOST_STRING_BYTES);
    }
}

void escape_filter_put(struct escape_filter *filter, unsigned char byte, struct buf *out)
{
    if (filter->state == ESCAPE_CHARACTER) {
        put_in_character(filter, byte, out);
    } else if (filter->state >= ESCAPE_STRING) {
        put_in_string(filter, byte, out);
    } else if (byte == ESC) {
        enter(filter, ESCAPE_STARTED);
    } else if (byte >= 0xc2 && byte <= 0xf4) {
        enter(filter, ESCAPE_CHARACTER);
        buf_add_char(&filter->held, (char)byte);
    } else if (byte > DEL) {
        enter(filter, ESCAPE_NONE);
        put_stray(byte, out);
    } else if (filter->state != ESCAPE_NONE && (byte == CAN || byte == SUB)) {
        enter(filter, ESCAPE_NONE);
    } else if (filter->state != ESCAPE_NONE && byte >= ' ' && byte < DEL) {
        put_in_sequence(filter, byte, out);
    } else if (byte != ENQ) { /* which has the terminal type its answerback text */
        buf_add_char(out, (char)byte);
    }
}
