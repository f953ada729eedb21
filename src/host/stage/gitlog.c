#include "host/stage/gitlog.h"

#include "lib/base/cursor.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static void add_revisions(struct buf *input, json_t *refs, const char *sign)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (refs, name, value) {
        if (is_object_id(json_string_value(value)))
            buf_printf(input, "%s%s\n", sign, json_string_value(value));
    }
}

static json_t *text_of(struct cursor field)
{
    autofree char *text = xstrndup((const char *)field.at, field.left);
    return json_from_text(text);
}

/* Each commit is NUL, then its ID, author and subject with a NUL each, then a line for each file.
 */
static json_t *parse_log(struct buf *output)
{
    json_t *commits = json_array();
    buf_add_char(output, '\0');
    struct cursor rest = cursor_over(output->data + 1, output->len - 1);
    struct cursor id;
    struct cursor author;
    struct cursor subject;
    struct cursor lines;
    while (cursor_until(&rest, '\0', &id) && cursor_until(&rest, '\0', &author) &&
           cursor_until(&rest, '\0', &subject) && cursor_until(&rest, '\0', &lines)) {
        json_t *files = json_array();
        for (struct cursor line; cursor_until(&lines, '\n', &line);)
            if (line.left > 0)
                (void)json_array_append_new(files, text_of(line));
        (void)json_array_append_new(commits, json_pack("{so so so so}", "id", text_of(id), "author",
                                                       text_of(author), "subject", text_of(subject),
                                                       "files", files));
    }
    return commits;
}

json_t *gitlog_between(const struct git_copies *copies, json_t *from, json_t *not_from,
                       struct error *err)
{
    autobuf struct buf input = {0};
    autobuf struct buf output = {0};
    add_revisions(&input, from, "");
    if (input.len == 0)
        return json_array();
    add_revisions(&input, not_from, "^");
    autofree char *most = xasprintf("--max-count=%d", GITLOG_MOST_COMMITS);
    const char *const *words =
        GIT_WORDS("log", "--ignore-missing", "--stdin", "--no-renames", "--name-only", "--root",
                  "-c", "--format=%x00%H%x00%an%x00%s%x00", most);
    return git_copies_run(copies, SIDE_STAGED, "", words, &input, &output, err) == 0
               ? parse_log(&output)
               : NULL;
}
