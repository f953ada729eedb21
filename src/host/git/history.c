#include "host/git/history.h"

#include "host/settings/record.h"
#include "lib/base/io.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

bool history_git(const struct git_versions *versions, const char *const *arguments,
                 const struct buf *input, struct buf *output)
{
    struct error ignored;
    struct git_call call = {versions->policy, versions->git_dir, versions->policy->workspace,
                            arguments, .input = input};
    return git_run(&call, output, &ignored) == 0;
}

const char *history_name(const struct git_versions *versions, const char *path)
{
    return path_below(path, versions->policy->workspace);
}

void history_exclude(const struct git_versions *versions, struct buf *lines)
{
    autostrv struct strv tips = {0};
    strv_split(&tips, buf_text(&versions->tips), "\n");
    for_each_string (tip, &tips)
        buf_printf(lines, "^%s\n", *tip);
}

char *history_version(const struct git_versions *versions, const char *name,
                      const struct buf *content)
{
    autobuf struct buf id = {0};
    if (!GIT(versions, content, &id, "hash-object", "--no-filters", "--stdin") || id.len == 0)
        return NULL;
    return xasprintf("%.*s %s", (int)id.len - 1, id.data, name);
}

json_t *history_read_record(const struct git_versions *versions)
{
    autofree char *path = path_join(versions->state, "record.v1");
    autobuf struct buf lines = {0};
    json_t *record = json_object();
    (void)read_regular(path, MOST_FILE_BYTES, &lines);
    git_read_marked(&lines, NULL, record);
    return record;
}

bool history_record(const struct git_versions *versions, bool held, const char *version)
{
    autofree char *path = path_join(versions->state, "record.v1");
    autobuf struct buf line = {0};
    struct error ignored;
    buf_printf(&line, "%c%s%c", held ? '+' : '-', version, '\0');
    return record_append(path, &line, &ignored) == 0;
}

void history_parse(const struct buf *changes, const char *mode, struct strv *found)
{
    for (const char *field = NULL; git_next_field(changes, &field);) {
        const char *head = field + strspn(field, "\n");
        autostrv struct strv words = {0};
        strv_split(&words, head, " ");
        if (*head != ':' || words.count < 5)
            continue;
        if (!git_next_field(changes, &field))
            return;
        const char *id = words.items[words.count - 2];
        if (id[strspn(id, "0")] && starts_with(words.items[words.count / 2 - 1], mode))
            strv_printf(found, "%s %s", id, field);
    }
}

void history_list(const struct git_versions *versions, const char *name, const char *mode,
                  struct strv *found)
{
    autobuf struct buf changes = {0};
    if (versions->tips.len > 0 && GIT(versions, &versions->tips, &changes, "--literal-pathspecs",
                                      LOG, "--full-history", "--stdin", "--", name))
        history_parse(&changes, mode, found);
}

bool history_has(const struct git_versions *versions, const char *version)
{
    autostrv struct strv known = {0};
    history_list(versions, strchr(version, ' ') + 1, "", &known);
    return strv_contains(&known, version);
}
