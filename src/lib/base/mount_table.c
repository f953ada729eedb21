#include "lib/base/mount_table.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>

enum {
    MOST_BYTES = 64 << 20,
};

/* Undoes, in place, the \NNN with which the kernel spells a space and a few other bytes. */
static const char *unescape(char *text)
{
    char *out = text;
    for (const char *at = text; *at;) {
        if (at[0] == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 4;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return text;
}

static const char *next_field(char **line)
{
    return *line ? unescape(strsep(line, " ")) : "";
}

/* Lines are ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS. */
void mount_table_parse(struct cursor text, struct mount_table *table)
{
    table->text = xstrndup(text.left ? (const char *)text.at : "", text.left);
    for (char *rest = table->text; rest;) {
        char *line = strsep(&rest, "\n");
        struct mount_entry entry;
        (void)next_field(&line);
        (void)next_field(&line);
        entry.device = next_field(&line);
        entry.root = next_field(&line);
        entry.point = next_field(&line);
        while (line && !streq(next_field(&line), "-"))
            continue;
        entry.type = next_field(&line);
        (void)next_field(&line);
        entry.options = next_field(&line);
        if (entry.root[0] == '/' && entry.point[0] == '/')
            array_add(table->entries, table->count, entry);
    }
}

int mount_table_read(struct mount_table *table, struct error *err)
{
    autobuf struct buf text = {0};
    if (read_file(AT_FDCWD, "/proc/self/mountinfo", MOST_BYTES, &text, err) < 0)
        return -1;
    mount_table_parse(cursor_over(text.data, text.len), table);
    return 0;
}

void mount_table_free(struct mount_table *table)
{
    free(table->entries);
    free(table->text);
    *table = (struct mount_table){0};
}
