#include "tools/proxy/client_files.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    PUBLIC_FILE = 0644,
    PUBLIC_DIRECTORY = 0755,
    PRIVATE_FILE = 0600,
};

static void add_file(struct client_files *files, char *name, const void *bytes, size_t len,
                     bool is_masked)
{
    struct client_file file = {.name = name, .is_masked = is_masked};
    buf_add(&file.content, bytes, len);
    (void)array_add(files->items, files->count, file);
}

static void add_variable(struct client_files *files, const char *assignment)
{
    const char *rest = strchr(assignment, '=');
    if (!rest)
        return;
    int name_len = (int)(rest++ - assignment);
    autobuf struct buf value = {0};
    for (const char *found; (found = strstr(rest, PROVIDED_DIR));
         rest = found + strlen(PROVIDED_DIR))
        buf_printf(&value, "%.*s%s", (int)(found - rest), rest, files->seen_at);
    buf_add_text(&value, rest);
    if (!strchr(buf_text(&value), '\n'))
        buf_printf(&files->plain, "%.*s=%s\n", name_len, assignment, buf_text(&value));
    /* Plain single quotes, which every shell reads alike. */
    buf_printf(&files->shell, "export %.*s='", name_len, assignment);
    for (const char *at = buf_text(&value); *at; at++)
        buf_printf(&files->shell, *at == '\'' ? "'\\%c'" : "%c", *at);
    buf_add_text(&files->shell, "'\n");
}

void client_files_add(struct client_files *files, const struct msg *msg)
{
    const char *text = buf_text(&msg->body);
    size_t skip = strlen(text) + 1;
    if (msg->type == MSG_PROVIDE_ENV)
        add_variable(files, text);
    if (msg->type == MSG_PROVIDED) {
        add_file(files, xstrdup("env"), files->plain.data, files->plain.len, false);
        add_file(files, xstrdup("env.sh"), files->shell.data, files->shell.len, false);
    }
    if (msg->type != MSG_PROVIDE_FILE || skip > msg->body.len || text[0] != '/')
        return;
    autofree char *path = xstrdup(text);
    path_clean(path);
    const char *own = path_below(path, PROVIDED_DIR);
    add_file(files, own ? xstrdup(own) : xasprintf("files%s", path), text + skip,
             msg->body.len - skip, !own);
}

static int write_file(const struct client_file *file, const char *directory, struct error *err)
{
    autofree char *path = path_join(directory, file->name);
    autofree char *parent = path_parent(path);
    autofree char *real = real_path(parent);
    /* A client that could write here must not be able to steer the proxy's writes elsewhere. */
    if (!streq(real, parent))
        return fail(err, "will not write %s, because a symbolic link leads there", path);
    if (make_directories(parent, PUBLIC_DIRECTORY, err) < 0)
        return -1;
    return replace_file(path, buf_text(&file->content), file->content.len,
                        file->is_masked ? PRIVATE_FILE : PUBLIC_FILE, err);
}

int client_files_write(const struct client_files *files, const char *directory, struct error *err)
{
    for (size_t i = 0; i < files->count; i++)
        if (write_file(&files->items[i], directory, err) < 0)
            return -1;
    return 0;
}

void client_files_free(struct client_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].name);
        buf_free(&files->items[i].content);
    }
    free(files->items);
    buf_free(&files->plain);
    buf_free(&files->shell);
}
