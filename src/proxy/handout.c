#include "proxy/handout.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

#include <sys/stat.h>

enum {
    PUBLIC_FILE = 0644,
    PUBLIC_DIRECTORY = 0755,
    PRIVATE_FILE = 0600,
};

static void add_file(struct handout *handout, char *name, const void *bytes, size_t len,
                     bool is_masked)
{
    handout->files = array_grow(handout->files, handout->count, sizeof *handout->files);
    struct handout_file *file = &handout->files[handout->count++];
    *file = (struct handout_file){.name = name, .is_masked = is_masked};
    buf_add(&file->content, bytes, len);
}

static void add_variable(struct handout *handout, const char *assignment)
{
    const char *rest = strchr(assignment, '=');
    if (!rest)
        return;
    int name_len = (int)(rest++ - assignment);
    autobuf struct buf value = {0};
    for (const char *found; (found = strstr(rest, PROVIDED_DIR));
         rest = found + strlen(PROVIDED_DIR))
        buf_printf(&value, "%.*s%s", (int)(found - rest), rest, handout->seen_at);
    buf_add_text(&value, rest);
    if (!strchr(buf_text(&value), '\n'))
        buf_printf(&handout->plain, "%.*s=%s\n", name_len, assignment, buf_text(&value));
    /* Plain single quotes, which every shell reads alike. */
    buf_printf(&handout->shell, "export %.*s='", name_len, assignment);
    for (const char *at = buf_text(&value); *at; at++)
        buf_printf(&handout->shell, *at == '\'' ? "'\\%c'" : "%c", *at);
    buf_add_text(&handout->shell, "'\n");
}

void handout_add(struct handout *handout, const struct msg *msg)
{
    const char *text = buf_text(&msg->body);
    size_t skip = strlen(text) + 1;
    if (msg->type == MSG_PROVIDE_ENV)
        add_variable(handout, text);
    if (msg->type != MSG_PROVIDE_FILE || skip > msg->body.len || text[0] != '/')
        return;
    autofree char *path = xstrdup(text);
    path_clean(path);
    const char *own = path_below(path, PROVIDED_DIR);
    add_file(handout, own ? xstrdup(own) : xasprintf("files%s", path), text + skip,
             msg->body.len - skip, !own);
}

void handout_finish(struct handout *handout)
{
    add_file(handout, xstrdup("env"), buf_text(&handout->plain), handout->plain.len, false);
    add_file(handout, xstrdup("env.sh"), buf_text(&handout->shell), handout->shell.len, false);
}

static int write_file(const struct handout_file *file, const char *directory, struct error *err)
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

int handout_write(const struct handout *handout, const char *directory, struct error *err)
{
    for (size_t i = 0; i < handout->count; i++)
        if (write_file(&handout->files[i], directory, err) < 0)
            return -1;
    return 0;
}

void handout_free(struct handout *handout)
{
    for (size_t i = 0; i < handout->count; i++) {
        free(handout->files[i].name);
        buf_free(&handout->files[i].content);
    }
    free(handout->files);
    buf_free(&handout->plain);
    buf_free(&handout->shell);
}
