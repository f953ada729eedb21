#include "secrets/provide.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/msg.h"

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

int provide_file(int channel, const char *path, struct cursor content, struct error *err)
{
    autobuf struct buf body = {0};
    buf_add(&body, path, strlen(path) + 1);
    buf_add(&body, content.at, content.left);
    return send_to_launcher(channel, MSG_PROVIDE_FILE, body.data, body.len, err);
}

int provide_hide(int channel, const char *path, struct error *err)
{
    autofree char *real = real_path(path);
    return send_to_launcher(channel, MSG_PROVIDE_HIDE, real, strlen(real), err);
}
