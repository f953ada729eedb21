/* Which content git may write to a protected name. */
#include "host/git/history.h"
#include "host/stage/files.h"
#include "lib/base/cursor.h"
#include "lib/base/io.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

enum {
    MOST_MERGED_VERSIONS = 40, /* the newest ones */
    MOST_TRIALS = 200,
    MARK_LEN = 7,
};

bool git_versions_know(struct git_versions *versions, const char *path)
{
    autostrv struct strv known = {0};
    git_versions_begin(versions);
    if (!versions->note || !history_name(versions, path))
        return false;
    history_list(versions, history_name(versions, path), "", &known);
    autojson json_t *record = history_read_record(versions);
    for_each_string (version, &known) {
        if (protected_in_project(strchr(*version, ' ') + 1) &&
            !json_is_false(json_object_get(record, *version)))
            return true;
    }
    const char *version = NULL;
    json_t *held = NULL;
    json_object_foreach (record, version, held) {
        if (json_is_true(held) && strchr(version, ' ') &&
            path_within(strchr(version, ' ') + 1, history_name(versions, path)))
            return true;
    }
    return false;
}

/* A merge follows a rename, so it may bring a version of an earlier name. */
static void list_earlier_names(const struct git_versions *versions, const char *name,
                               struct strv *known)
{
    autobuf struct buf listed = {0};
    (void)GIT(versions, &versions->tips, &listed, "--literal-pathspecs", "log", "--ignore-missing",
              "--format=", "-z", "--name-only", "--follow", "--stdin", "--", name);
    autostrv struct strv names = {0};
    for (const char *field = NULL; git_next_field(&listed, &field);)
        strv_add(&names, field);
    strv_sort_unique(&names);
    for_each_string (earlier, &names) {
        if (!streq(*earlier, name) && protected_in_project(*earlier))
            history_list(versions, *earlier, "10", known);
    }
}

static void drop_brought(const json_t *record, struct strv *known)
{
    for (size_t i = known->count; i-- > 0;) {
        if (json_is_false(json_object_get(record, known->items[i])))
            strv_remove(known, i);
    }
}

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
            (void)set_add(lines, key);
    }
}

/* Whether each of the lines is in one of three sets, which may be NULL. */
static bool is_covered(json_t *lines, const json_t *first, const json_t *second,
                       const json_t *third)
{
    const char *line = NULL;
    json_t *unused = NULL;
    json_object_foreach (lines, line, unused) {
        if (!set_has(first, line) && !set_has(second, line) && !set_has(third, line))
            return false;
    }
    return true;
}

/* A merge keeps each line that either side has added, and takes none from elsewhere. */
static bool could_give(json_t *ours, json_t *base, json_t *theirs, json_t *result)
{
    return is_covered(result, ours, theirs, base) && is_covered(ours, base, result, NULL) &&
           is_covered(theirs, base, result, NULL);
}

/* `style` is an option of merge-file, or a setting. */
static bool merges_to(struct git_call call, const struct buf *const sides[3], const char *style,
                      const struct buf *wanted)
{
    int files[3];
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        files[i] = memory_file("side", sides[i]->data, sides[i]->len);
    call.arguments = TEXTS("-c", style[0] == '-' ? "merge.conflictStyle=merge" : style,
                           "merge-file", "-p", style[0] == '-' ? style : "-q", "/proc/self/fd/3",
                           "/proc/self/fd/4", "/proc/self/fd/5");
    call.inherited = files;
    call.inherited_count = ARRAY_LEN(files);
    autobuf struct buf merged = {0};
    autobuf struct buf plain = {0};
    autojson json_t *lines = json_object();
    struct error ignored;
    int conflicts = git_run(&call, &merged, &ignored);
    for_each_in (file, files)
        close_fd(file);
    take_apart(&merged, &plain, lines);
    return conflicts >= 0 && plain.len > 0 && same_bytes(&plain, wanted);
}

/* Whether some three of the texts merge to `result`, with or without conflicts. The marks of a
 * conflict may have any labels. */
static bool merges_give(const struct git_versions *versions, const struct buf *texts, size_t count,
                        const struct buf *result)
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
    const struct git_call call = {versions->policy, .git_dir = versions->git_dir};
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

static bool is_merge_of_known(const struct git_versions *versions, const char *path,
                              const struct strv *known, const struct buf *content)
{
    struct buf texts[2 * MOST_MERGED_VERSIONS] = {0};
    size_t count = 0;
    for (size_t i = versions->removed_count; i-- > 0 && count < MOST_MERGED_VERSIONS;) {
        const struct removed_file *file = &versions->removed[i];
        if (streq(file->path, path))
            buf_add(&texts[count++], file->content.data, file->content.len);
    }
    for (size_t i = 0; i < known->count && i < MOST_MERGED_VERSIONS; i++) {
        autofree char *id = xstrndup(known->items[i], strcspn(known->items[i], " "));
        count += GIT(versions, NULL, &texts[count], "cat-file", "blob", id);
    }
    bool merged = merges_give(versions, texts, count, content);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        buf_free(&texts[i]);
    return merged;
}

/* What git stores for a file that it checks out with CRLF. */
static void without_returns(const struct buf *content, struct buf *plain)
{
    for (size_t i = 0; i < content->len; i++) {
        if (content->data[i] != '\r' || content->data[i + 1] != '\n')
            buf_add_char(plain, content->data[i]);
    }
}

bool git_versions_admit(struct git_versions *versions, const char *path, mode_t type,
                        const struct buf *content)
{
    git_versions_begin(versions);
    const char *name = versions->note ? history_name(versions, path) : NULL;
    if (!name || !protected_in_project(name))
        return false;
    autojson json_t *record = history_read_record(versions);
    autostrv struct strv known = {0};
    history_list(versions, name, S_ISLNK(type) ? "12" : "10", &known);
    drop_brought(record, &known);
    autofree char *version = history_version(versions, name, content);
    if (version && strv_contains(&known, version))
        return true;
    if (!version || S_ISLNK(type))
        return false;
    autobuf struct buf plain = {0};
    without_returns(content, &plain);
    autofree char *stored =
        plain.len < content->len ? history_version(versions, name, &plain) : NULL;
    if (json_is_true(json_object_get(record, version)) || (stored && strv_contains(&known, stored)))
        return true;
    if (versions->tips.len > 0)
        list_earlier_names(versions, name, &known);
    drop_brought(record, &known);
    bool was_renamed = false;
    for_each_string (other, &known)
        was_renamed |= strncmp(*other, version, strcspn(version, " ") + 1) == 0;
    return (was_renamed || is_merge_of_known(versions, path, &known, content)) &&
           history_record(versions, true, version);
}

bool git_versions_stashed(struct git_versions *versions, const char *path,
                          const struct buf *content)
{
    const char *name = versions->note ? history_name(versions, path) : NULL;
    autofree char *entry = name ? xasprintf("refs/stash^3:%s", name) : NULL;
    autobuf struct buf stored = {0};
    return name && !streq(path_name(name), ".bawn.json") &&
           GIT(versions, NULL, &stored, "cat-file", "blob", entry) && same_bytes(&stored, content);
}
