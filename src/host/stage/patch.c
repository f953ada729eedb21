#include "host/stage/patch.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    MOST_TEXT_BYTES = 16 << 20
};

struct side {
    mode_t mode; /* 0 for no file */
    struct buf content;
    bool too_large;
};

const char *change_name(const struct change *change)
{
    return change->tree->number == 0 ? change->relative : change->path;
}

/* git's quoting: C escapes, with octal for each byte that is not plain ASCII. */
static char *label(char side, const char *name)
{
    autofree char *plain = xasprintf("%c/%s", side, name + (*name == '/'));
    autobuf struct buf shown = {0};
    text_escape(&shown, plain, strlen(plain));
    if (shown.len == strlen(plain) && !strpbrk(plain, "\"\\"))
        return steal(plain);
    struct buf quoted = {0};
    buf_add_char(&quoted, '"');
    for (const unsigned char *at = (const unsigned char *)plain; *at; at++)
        if (*at < ' ' || *at > '~')
            buf_printf(&quoted, "\\%03o", *at);
        else
            buf_printf(&quoted, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    buf_add_char(&quoted, '"');
    return buf_take(&quoted);
}

static int read_side(int root, const char *path, const struct identity *file, struct side *side)
{
    if (!mode_has_content(file->mode))
        return 0;
    side->mode = S_ISLNK(file->mode) ? S_IFLNK : plain_mode(file->mode);
    side->too_large = file->size > MOST_TEXT_BYTES;
    return side->too_large ? 0
                           : read_content(root, path, file->mode, MOST_TEXT_BYTES, &side->content);
}

static bool is_binary(const struct side *side)
{
    return side->too_large || strlen(buf_text(&side->content)) != side->content.len;
}

static void add_part(const char *name, const struct side *before, const struct side *after,
                     struct patch *patch)
{
    autofree char *old_label = label('a', name);
    autofree char *new_label = label('b', name);
    struct buf *header = &patch->hunks.text;
    buf_printf(header, "diff --git %s %s\n", old_label, new_label);
    if (!before->mode)
        buf_printf(header, "new file mode %06o\n", after->mode);
    else if (!after->mode)
        buf_printf(header, "deleted file mode %06o\n", before->mode);
    else if (before->mode != after->mode)
        buf_printf(header, "old mode %06o\nnew mode %06o\n", before->mode, after->mode);
    else if (S_ISLNK(before->mode))
        buf_printf(header, "index 0000000..0000000 %06o\n", before->mode);

    if (!before->too_large && !after->too_large && same_bytes(&before->content, &after->content))
        return;
    const char *from = before->mode ? old_label : "/dev/null";
    const char *to = after->mode ? new_label : "/dev/null";
    if (is_binary(before) || is_binary(after)) {
        buf_printf(header, "Binary files %s and %s differ\n", from, to);
        patch->binary = true;
        return;
    }
    /* The tab marks the end of a name that has a space. */
    buf_printf(header, "--- %s%s\n+++ %s%s\n", from, strchr(from, ' ') ? "\t" : "", to,
               strchr(to, ' ') ? "\t" : "");
    hunks_between(cursor_over(before->content.data, before->content.len),
                  cursor_over(after->content.data, after->content.len), &patch->hunks);
}

void patch_between(const char *name, const struct patch_side *old, const struct patch_side *new,
                   struct patch *patch)
{
    const struct side none = {0};
    struct side before = {0};
    struct side after = {0};
    if (read_side(old->directory, old->path, old->file, &before) < 0 ||
        read_side(new->directory, new->path, new->file, &after) < 0) {
        patch->error = errno;
    } else if (before.mode && after.mode && S_ISLNK(before.mode) != S_ISLNK(after.mode)) {
        add_part(name, &before, &none, patch);
        add_part(name, &none, &after, patch);
    } else if (before.mode || after.mode) {
        add_part(name, &before, &after, patch);
    }
    buf_free(&before.content);
    buf_free(&after.content);
}

void patch_make(const struct change *change, struct patch *patch)
{
    const struct patch_side old = {change->tree->real, change->relative, &change->real};
    const struct patch_side new = {change->tree->upper, change->relative, &change->staged};
    patch->error = change->error;
    if (!change->error)
        patch_between(change_name(change), &old, &new, patch);
}

void patch_free(struct patch *patch)
{
    buf_free(&patch->hunks.text);
}

void patch_escape_line(struct buf *out, struct cursor line)
{
    for (struct cursor piece; cursor_until(&line, '\t', &piece);) {
        text_escape(out, (const char *)piece.at, piece.left);
        buf_add_char(out, '\t');
    }
    text_escape(out, (const char *)line.at, line.left);
}
