/* Which content git may write to a protected name. */
#include "host/git/history.h"
#include "host/git/merges.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"

enum {
    MOST_MERGED_VERSIONS = 40
}; /* the newest ones */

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
    for (size_t at = 0; at < listed.len; at += strlen(listed.data + at) + 1)
        strv_add(&names, listed.data + at);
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
    bool merged = git_merges_give(versions->policy, versions->git_dir, texts, count, content);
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
           GIT(versions, NULL, &stored, "cat-file", "blob", entry) && stored.len == content->len &&
           memcmp(buf_text(&stored), buf_text(content), stored.len) == 0;
}
