#include "lib/git/config_copy.h"

#include "lib/base/mem.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/git/config.h"
#include "lib/policy/secret_file.h"
#include "lib/policy/secret_value.h"

#define LINE_MARK "# bawn withheld credential "

/* The length of a line with its newline, and with the lines that a backslash joins to it. */
static size_t line_length(const char *line)
{
    const char *at = line;
    bool quoted = false;
    for (; *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
        quoted ^= *at == '"';
        if (*at == '\\' && at[1])
            at += starts_with(at + 1, "\r\n") ? 2 : 1;
    }
    at = strchrnul(at, '\n');
    return (size_t)(at - line) + (*at != '\0');
}

static void split_lines(const struct buf *text, struct strv *lines)
{
    for (const char *at = buf_text(text); *at; at += strlen(lines->items[lines->count - 1]))
        strv_add_owned(lines, xstrndup(at, line_length(at)));
}

/* Other settings are judged by the value alone: a branch may well be called fix-token. */
static bool is_secret_entry(const struct git_entry *entry)
{
    const char *name = entry->key;
    if (text_match(name, starts_with, TEXTS("branch.", "remote.", "submodule.", "url.", "alias.")))
        name = ends_with(name, ".proxy") ? "proxy" : ""; /* a proxy needs no scheme */
    return is_secret_value(VALUE_OF_SETTING, name, entry->value ? entry->value : "");
}

/* `section` is the line that opened the section. */
static bool is_secret_line(const char *section, const char *line)
{
    autofree char *text = xasprintf("%s\n%s", section, line);
    autogitconfig struct git_config config = {0};
    bool valid = git_config_parse(text, strlen(text), &config);
    const char *start = line + strspn(line, " \t");
    const char *comment = valid && config.count > 0 && *start != '[' ? strpbrk(line, "#;") : line;
    return (config.count > 0 && is_secret_entry(&config.entries[config.count - 1])) ||
           (comment && is_secret_value(VALUE_OF_SETTING, "", comment));
}

static char *without_logins(const char *line)
{
    struct buf out = {0};
    while (strstr(line, "://")) {
        struct url_parts url = url_split(line);
        buf_add(&out, line, (size_t)(url.login - line));
        line = url.host;
    }
    size_t len = strlen(line);
    while (len > 0 && strchr("\r\n", line[len - 1]))
        len--;
    buf_add(&out, line, len);
    return buf_take(&out);
}

/* Adds the copy of each line. The lines that differ are also added to `withheld` and `shown`. */
static void copy_lines(const struct buf *real, struct buf *copy, struct strv *withheld,
                       struct strv *shown)
{
    autostrv struct strv lines = {0};
    autofree char *section = xstrdup("");
    split_lines(real, &lines);
    for_each_string (line, &lines) {
        const char *start = *line + (starts_with(*line, "\xef\xbb\xbf") ? 3 : 0);
        start += strspn(start, " \t");
        bool opens = *start == '[';
        if (opens) {
            const char *end = strstr(start, "\"]") ? strstr(start, "\"]") : start;
            free(section);
            section = xstrndup(start, (size_t)(strchrnul(end, ']') - start) + 1);
        }
        if (!is_secret_line(section, *line)) {
            buf_add_text(copy, *line);
            continue;
        }
        autofree char *bare = without_logins(*line);
        const char *kept = !is_secret_line(section, bare) ? bare
                           : !opens                       ? ""
                           : is_secret_line("", section)  ? "[withheld]"
                                                          : section;
        strv_add(withheld, *line);
        strv_printf(shown, "%s\t" LINE_MARK "%zu\n", kept, withheld->count);
        buf_add_text(copy, shown->items[shown->count - 1]);
    }
}

bool config_copy_make(const struct buf *real, const char *note, struct buf *copy)
{
    autobuf struct buf lines = {0};
    autostrv struct strv withheld = {0};
    autostrv struct strv shown = {0};
    copy_lines(real, &lines, &withheld, &shown);
    buf_printf(copy, WITHHELD_MARK "%s\n%s", note,
               buf_text(&lines) + (starts_with(buf_text(&lines), "\xef\xbb\xbf") ? 3 : 0));
    return withheld.count > 0;
}

/* Lists the settings that hold a credential. A remote may get another name. */
static bool list_credentials(const struct buf *text, struct strv *found)
{
    autogitconfig struct git_config config = {0};
    bool valid = git_config_parse(buf_text(text), text->len, &config);
    for (size_t i = 0; i < config.count; i++) {
        const struct git_entry *entry = &config.entries[i];
        if (!is_secret_entry(entry) && !is_secret_value(VALUE_OF_SETTING, "", entry->key))
            continue;
        bool is_remote = starts_with(entry->key, "remote.") && ends_with(entry->key, "url");
        strv_printf(found, "%s\n%s", is_remote ? strrchr(entry->key, '.') : entry->key,
                    entry->value ? entry->value : "");
    }
    return valid;
}

static bool keeps_credentials(const struct buf *real, const struct buf *merged)
{
    autostrv struct strv before = {0};
    autostrv struct strv after = {0};
    if (!list_credentials(real, &before) || !list_credentials(merged, &after))
        return false;
    for_each_string (credential, &before) {
        size_t at = 0;
        while (at < after.count && !streq(after.items[at], *credential))
            at++;
        if (at == after.count)
            return false;
        strv_remove(&after, at);
    }
    return true;
}

/* The guard has judged the settings of the edited copy, so the result must have no others. */
static bool reads_as(const struct buf *merged, const struct buf *edited)
{
    autobuf struct buf again = {0};
    autobuf struct buf wanted = {0};
    autogitconfig struct git_config left = {0};
    autogitconfig struct git_config right = {0};
    (void)config_copy_make(merged, "", &again);
    (void)config_copy_make(edited, "", &wanted);
    bool same = git_config_parse(again.data, again.len, &left) &&
                git_config_parse(wanted.data, wanted.len, &right) && left.count == right.count;
    for (size_t i = 0; same && i < left.count; i++)
        same = git_entry_same(&left.entries[i], &right.entries[i]);
    return same;
}

bool config_copy_merge(const struct buf *real, const struct buf *edited, struct buf *merged)
{
    autobuf struct buf unused = {0};
    autostrv struct strv withheld = {0};
    autostrv struct strv shown = {0};
    autostrv struct strv lines = {0};
    copy_lines(real, &unused, &withheld, &shown);
    split_lines(edited, &lines);
    size_t next = 0;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (next < shown.count && streq(line, shown.items[next])) {
            line = withheld.items[next++];
            buf_printf(merged, "%s%s", line, ends_with(line, "\n") ? "" : "\n");
        } else if (strstr(line, LINE_MARK)) {
            return false;
        } else if (!starts_with(line, WITHHELD_MARK)) {
            buf_add_text(merged, line);
        }
    }
    return next == shown.count && strlen(buf_text(edited)) == edited->len &&
           keeps_credentials(real, merged) && reads_as(merged, edited);
}
