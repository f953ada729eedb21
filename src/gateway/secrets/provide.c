#include "gateway/secrets/provide.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

static int send_to_launcher(int channel, enum msg_type type, const char *body, size_t len,
                            struct error *err)
{
    return msg_send(channel, type, body, len) < 0 ? fail_errno(err, "cannot reach the launcher")
                                                  : 0;
}

int provide_variable(int channel, const char *name, const char *value, struct error *err)
{
    autofree char *text = value ? xasprintf("%s=%s", name, value) : xstrdup(name);
    return send_to_launcher(channel, MSG_PROVIDE_ENV, text, strlen(text), err);
}

size_t provide_begin(struct buf *file, const char *path)
{
    buf_truncate(file, 0);
    buf_add(file, path, strlen(path) + 1);
    return file->len;
}

int provide_finish(int channel, const struct buf *file, struct error *err)
{
    return send_to_launcher(channel, MSG_PROVIDE_FILE, file->data, file->len, err);
}

int provide_file(int channel, const char *path, struct cursor content, struct error *err)
{
    autobuf struct buf file = {0};
    (void)provide_begin(&file, path);
    buf_add(&file, content.at, content.left);
    return provide_finish(channel, &file, err);
}

int provide_hide(int channel, const char *path, struct error *err)
{
    autofree char *real = real_path(path);
    return send_to_launcher(channel, MSG_PROVIDE_HIDE, real, strlen(real), err);
}
