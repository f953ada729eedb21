#include "host/live/remember.h"

#include "host/settings/dirs.h"
#include "host/settings/place.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

static const char blanks[] = " \t\r\n";

/* Reads the value at *at in valid JSON, and moves to the next token that is no separator. */
static json_t *take_value(const char **at)
{
    json_error_t end;
    json_t *value = json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    *at += value ? (size_t)end.position : strlen(*at);
    *at += strspn(*at, " \t\r\n:,");
    return value;
}

/* Where the value of a member starts, in the object that starts at `object`; or NULL. */
static const char *find_member(const char *object, const char *name)
{
    const char *found = NULL;
    for (const char *at = object + 1 + strspn(object + 1, blanks); *at == '"';) {
        autojson json_t *key = take_value(&at);
        if (key && streq(json_string_value(key), name))
            found = at;
        json_decref(take_value(&at));
    }
    return found;
}

/* Puts `entry` first in the list or object that opens at `offset`, laid out like its neighbour.
 * `plain` is the same place in the text without comments. */
static void insert_first(struct buf *text, size_t offset, const char *plain, const char *entry)
{
    const char *next = plain + 1 + strspn(plain + 1, blanks);
    const char *newline = memrchr(plain, '\n', (size_t)(next - plain));
    const char *comma = *next == ']' || *next == '}' ? "" : ",";
    struct buf edited = {0};
    if (newline) {
        size_t line = offset + (size_t)(newline + 1 - plain);
        int indent = (int)strspn(text->data + line, " \t");
        buf_printf(&edited, "%.*s%.*s%s%s%s%s%s", (int)line, text->data, indent, text->data + line,
                   *comma ? "" : "  ", entry, comma, text->data[line - 2] == '\r' ? "\r\n" : "\n",
                   text->data + line);
    } else {
        buf_printf(&edited, "%.*s%s%s%s", (int)offset + 1, text->data, entry, *comma ? ", " : "",
                   text->data + offset + 1);
    }
    buf_free(text);
    *text = edited;
}

static bool lists_host(const struct document *document, const char *host)
{
    autojson json_t *wanted = json_string(host);
    for_each_json (listed, value_at(document->root, "network.allowedDomains")) {
        if (json_equal(listed, wanted))
            return true;
    }
    return false;
}

int remember_in_text(struct buf *text, const char *name, const char *host, struct error *err)
{
    autodocument struct document before = {0};
    autodocument struct document after = {0};
    if (document_parse(name, buf_text(text), text->len, &before, err) < 0)
        return -1;
    if (lists_host(&before, host))
        return 0;
    size_t mark = starts_with(text->data, "\xef\xbb\xbf") ? 3 : 0;
    if (before.is_toml || before.text.len + mark != text->len || strlen(text->data) != text->len)
        return fail(err, "%s is not JSON in UTF-8", name);
    const char *plain = before.text.data;
    const char *root = strchr(plain, '{');
    const char *network = find_member(root, "network");
    const char *list = network && *network == '{' ? find_member(network, "allowedDomains") : NULL;
    const char *place = list ? list : network ? network : root;
    if (*place != (list ? '[' : '{'))
        return fail(err, "network.allowedDomains in %s is not a list", name);
    autofree char *entry = list ? xasprintf("\"%s\"", host)
                           : network
                               ? xasprintf("\"allowedDomains\": [\"%s\"]", host)
                               : xasprintf("\"network\": {\"allowedDomains\": [\"%s\"]}", host);
    insert_first(text, mark + (size_t)(place - plain), place, entry);
    if (document_parse(name, text->data, text->len, &after, err) < 0 || !lists_host(&after, host))
        return fail(err, "cannot add to %s", name);
    return 0;
}

int remember_host(const char *host, struct error *err)
{
    autofree char *named = settings_config_path("settings.json");
    /* A link into the user's dotfiles stays a link. */
    autofree char *path = real_path(named);
    autofree char *directory = path_parent(path);
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    autoclose int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || (flock(lock, LOCK_EX) < 0 && errno == EINTR))
        return fail_errno(err, "cannot lock %s", directory);
    autobuf struct buf text = {0};
    struct stat status = {.st_mode = 0600};
    if (stat(path, &status) < 0 && errno == ENOENT)
        buf_add_text(&text, "{\n}\n");
    else if (!S_ISREG(status.st_mode) || access(path, W_OK) < 0)
        return fail(err, "%s is not a writable file", path);
    else if (read_file(AT_FDCWD, path, DOCUMENT_MOST_BYTES, &text, err) < 0)
        return -1;
    if (remember_in_text(&text, path, host, err) < 0)
        return -1;
    return replace_file(path, text.data, text.len, status.st_mode & 0777, err);
}
