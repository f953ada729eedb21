#include "host/secret_files/copy.h"

#include "host/home/filters.h"
#include "host/home/without_secrets.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/config.h"
#include "lib/git/config_copy.h"
#include "lib/policy/dotenv_copy.h"

enum {
    MOST_NAMED = 20,
};

static void add_remedy(const struct policy *policy, const char *real, struct buf *out)
{
    if (!policy)
        return;
    if (policy_is_on(policy, KEY_LOCK_READ)) {
        buf_add_text(out, "; only an administrator can allow the real file");
        return;
    }
    autobuf struct buf literal = {0};
    for (; *real; real++)
        buf_printf(&literal, strchr("*?[", *real) ? "[%c]" : "%c", *real);
    buf_printf(out, "; for the real file: %s ",
               policy->takes_no_flags ? key_place(KEY_ALLOW_READ) : key_flag(KEY_ALLOW_READ));
    text_shell_quote(out, literal.data);
}

static void list_withheld(const struct dotenv_copy *copy, struct buf *out)
{
    size_t named = copy->names.count < MOST_NAMED ? copy->names.count : MOST_NAMED;
    size_t others = copy->names.count - named + copy->other_lines;
    for (size_t i = 0; i < named; i++)
        buf_printf(out, "%s%s", i ? ", " : "", copy->names.items[i]);
    if (others > 0)
        buf_printf(out, named ? " and %zu more line%s" : "%zu line%s", others,
                   others > 1 ? "s" : "");
}

/* Returns whether anything was withheld, and then adds to `what`. */
static bool filter(const struct policy *policy, enum secret_file kind, const struct buf *content,
                   struct buf *kept, struct buf *what)
{
    const char *format = kind == SECRET_FILE_NPMRC    ? "ini"
                         : kind == SECRET_FILE_YARNRC ? "yaml"
                         : kind == SECRET_FILE_TFVARS ? "script"
                                                      : NULL;
    if (format) {
        buf_add_text(what, "its credentials");
        return without_secrets(policy, format, buf_text(content), content->len, kept) != 0;
    }
    autodotenv struct dotenv_copy copy = {0};
    dotenv_copy_make(buf_text(content), kind == SECRET_FILE_SCRIPT, &copy);
    list_withheld(&copy, what);
    buf_add_text(kept, buf_text(&copy.text));
    return what->len > 0;
}

/* JSON has no comments, so its note is the first member. A reference to a variable stays. */
static enum secret_copy copy_json(const struct policy *policy, const char *real,
                                  const struct buf *content, struct buf *copy)
{
    autobuf struct buf kept = {0};
    autobuf struct buf note = {0};
    int withheld = without_secrets(NULL, "json", buf_text(content), content->len, &kept);
    if (withheld <= 0) {
        bool harmless = withheld == 0 || filter_script(buf_text(content), &kept) == 0;
        buf_add_text(copy, harmless ? buf_text(content) : "");
        return harmless ? SECRET_COPY_COMPLETE : SECRET_COPY_NONE;
    }
    buf_add_text(&note, WITHHELD_MARK "its keys");
    add_remedy(policy, real, &note);
    autojson json_t *root = json_pack("{s:s}", "$comment", note.data);
    autojson json_t *members = json_loads(buf_text(&kept), 0, NULL);
    (void)json_object_update_missing(root, members);
    autofree char *text = json_dumps(root, 0);
    buf_printf(copy, "%s\n", text ? text : "{}");
    return SECRET_COPY_PARTIAL;
}

enum secret_copy secret_copy_make(const struct policy *policy, enum secret_file kind,
                                  const char *real, struct buf *copy)
{
    autobuf struct buf content = {0};
    autobuf struct buf kept = {0};
    autobuf struct buf what = {0};
    if (kind == SECRET_FILE_NONE || kind == SECRET_FILE_WHOLE || kind == SECRET_FILE_KEY ||
        kind == SECRET_FILE_ACCOUNT || !read_real_file(real, MOST_COPIED_BYTES, &content) ||
        strlen(buf_text(&content)) != content.len)
        return SECRET_COPY_NONE;
    if (kind == SECRET_FILE_AGENT)
        return copy_json(policy, real, &content, copy);
    bool partial = filter(policy, kind, &content, &kept, &what);
    if (partial)
        buf_printf(copy, WITHHELD_MARK "%s", what.data);
    else
        buf_add_text(copy, COPY_MARK "shows a read-only copy, with every value");
    add_remedy(policy, real, copy);
    buf_printf(copy, "\n%s", buf_text(&kept));
    return partial ? SECRET_COPY_PARTIAL : SECRET_COPY_COMPLETE;
}

enum secret_copy secret_copy_of_config(const struct policy *policy, const char *real,
                                       struct buf *copy)
{
    autobuf struct buf content = {0};
    autobuf struct buf note = {0};
    if (!read_real_file(real, GIT_CONFIG_MOST_BYTES, &content))
        return SECRET_COPY_NONE;
    buf_add_text(&note, "this file's credentials");
    add_remedy(policy, real, &note);
    return config_copy_make(&content, note.data, copy) ? SECRET_COPY_PARTIAL : SECRET_COPY_COMPLETE;
}

bool secret_copy_differs(const struct policy *policy, enum secret_file kind, const char *real)
{
    autobuf struct buf content = {0};
    if (kind != SECRET_FILE_KEY && kind != SECRET_FILE_ACCOUNT)
        return secret_copy_make(policy, kind, real, &content) != SECRET_COPY_COMPLETE;
    return read_real_file(real, MOST_COPIED_BYTES, &content)
               ? secret_file_has_key(kind, path_name(real), &content)
               : errno != EFBIG && errno != ENOENT;
}
