#include "host/shell/line.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static bool same_parts(const struct part *left, const struct part *right)
{
    bool same = left->words.count == right->words.count && streq(left->then, right->then) &&
                streq(left->divert, right->divert);
    for (size_t i = 0; same && i < left->words.count; i++)
        same = streq(left->words.items[i], right->words.items[i]);
    return same;
}

/* What runs must be what was matched. */
static void check_line(const char *text)
{
    autoline struct line line = {0};
    autoline struct line again = {0};
    if (!line_parse(text, &line))
        return;
    (void)part_matches(&line.parts[0], text);
    autofree char *script = line_format(&line);
    if (strlen(script) < 16 << 10 && (!line_parse(script, &again) || again.count != line.count))
        abort();
    for (size_t i = 0; i < again.count; i++) {
        if (!same_parts(&line.parts[i], &again.parts[i]))
            abort();
    }
}

/* No command can change where its wrapping is thought to start or end. */
static void check_wrapping(const char *command)
{
    autofree char *word = shell_word(command);
    autofree char *text = xasprintf("set 'up' && eval %s && pwd -P >| /tmp/claude-0-cwd", word);
    autowrapped struct wrapped wrapped = {0};
    if (!wrapped_parse(text, &wrapped) || !streq(wrapped.command, command) ||
        !streq(wrapped.file, "/tmp/claude-0-cwd") || wrapped.no_input)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup(size ? (const char *)data : "", size);
    autowrapped struct wrapped wrapped = {0};
    if (wrapped_parse(text, &wrapped))
        check_line(wrapped.command);
    check_line(text);
    check_wrapping(text);
    return 0;
}
