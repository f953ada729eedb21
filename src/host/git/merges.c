#include "host/git/merges.h"

#include "host/git/run.h"
#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    MOST_TRIALS = 200,
    MARK_LEN = 7,
};

static bool is_mark(struct cursor line)
{
    return line.left >= MARK_LEN && line.at[0] && strchr("<|=>", line.at[0]) &&
           memcmp(line.at, line.at + 1, MARK_LEN - 1) == 0;
}

/* Adds the text less the labels of its marks, and gives `lines` each other line as a key. */
static void take_apart(const struct buf *text, struct buf *plain, json_t *lines)
{
    struct cursor rest = cursor_over(text->data, text->len);
    while (rest.left > 0) {
        struct cursor line = rest;
        if (!cursor_until(&rest, '\n', &line))
            rest.left = 0;
        buf_add(plain, line.at, is_mark(line) ? MARK_LEN : line.left);
        buf_add_char(plain, '\n');
        autofree char *key = xstrndup((const char *)line.at, line.left);
        if (!is_mark(line))
            (void)json_object_set_new_nocheck(lines, key, json_true());
    }
}

/* A merge keeps each line that either side has added, and takes none from elsewhere. */
static bool could_give(json_t *ours, json_t *base, json_t *theirs, json_t *result)
{
    const char *line = NULL;
    json_t *unused = NULL;
    json_object_foreach (result, line, unused) {
        if (!json_object_get(ours, line) && !json_object_get(theirs, line) &&
            !json_object_get(base, line))
            return false;
    }
    json_t *sides[] = {ours, theirs};
    for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
        json_object_foreach (sides[i], line, unused) {
            if (!json_object_get(base, line) && !json_object_get(result, line))
                return false;
        }
    }
    return true;
}

/* `style` is an option of merge-file, or a setting. */
static bool merges_to(struct git_call call, const struct buf *const sides[3], const char *style,
                      const struct buf *wanted)
{
    int files[3];
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        files[i] = memory_file("side", sides[i]->data, sides[i]->len);
    call.arguments = (const char *const[]){"-c",
                                           style[0] == '-' ? "merge.conflictStyle=merge" : style,
                                           "merge-file",
                                           "-p",
                                           style[0] == '-' ? style : "-q",
                                           "/proc/self/fd/3",
                                           "/proc/self/fd/4",
                                           "/proc/self/fd/5",
                                           NULL};
    call.inherited = files;
    call.inherited_count = ARRAY_LEN(files);
    autobuf struct buf merged = {0};
    autobuf struct buf plain = {0};
    autojson json_t *lines = json_object();
    struct error ignored;
    int conflicts = git_run(&call, &merged, &ignored);
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        close_fd(&files[i]);
    take_apart(&merged, &plain, lines);
    return conflicts >= 0 && plain.len > 0 && plain.len == wanted->len &&
           memcmp(plain.data, wanted->data, plain.len) == 0;
}

bool git_merges_give(const struct policy *policy, const char *git_dir, const struct buf *texts,
                     size_t count, const struct buf *result)
{
    autobuf struct buf wanted = {0};
    autojson json_t *wanted_lines = json_object();
    autojson json_t *lines = json_array();
    take_apart(result, &wanted, wanted_lines);
    for (size_t i = 0; i < count; i++) {
        autobuf struct buf plain = {0};
        (void)json_array_append_new(lines, json_object());
        take_apart(&texts[i], &plain, json_array_get(lines, i));
    }
    bool shows_base = strstr(buf_text(&wanted), "\n|||||||\n");
    const struct git_call call = {.policy = policy, .git_dir = git_dir};
    size_t trials = 0;
    for (size_t n = 0; n < count * count * count && trials < MOST_TRIALS; n++) {
        size_t ours = n / count / count;
        size_t base = n % count;
        size_t theirs = n / count % count;
        if (ours == base || ours == theirs || base == theirs ||
            !could_give(json_array_get(lines, ours), json_array_get(lines, base),
                        json_array_get(lines, theirs), wanted_lines))
            continue;
        trials++;
        const struct buf *const sides[] = {&texts[ours], &texts[base], &texts[theirs]};
        if (shows_base ? merges_to(call, sides, "merge.conflictStyle=diff3", &wanted) ||
                             merges_to(call, sides, "merge.conflictStyle=zdiff3", &wanted)
                       : merges_to(call, sides, "-q", &wanted) ||
                             merges_to(call, sides, "--union", &wanted))
            return true;
    }
    return false;
}
