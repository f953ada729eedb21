#include "judge/withheld.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/msg.h"
#include "base/path.h"
#include "policy/secret_file.h"

#include <string.h>

void withheld_claim(const struct judge *judge, const struct judge_op *op,
                    const struct ruling *ruling)
{
    const char *workspace = judge->policy->workspace;
    const char *below = workspace ? path_below(op->target.path, workspace) : NULL;
    if (!below || judge->events < 0 || op->kind == WRITE_REMOVE || op->kind == WRITE_METADATA ||
        op->kind == WRITE_MKDIR || strstr(below, "node_modules/"))
        return;
    if (ruling->moves_directory || ruling->role == GIT_CONFIG ||
        secret_file_kind(path_name(op->target.path)) != SECRET_FILE_NONE)
        (void)!msg_send(judge->events, MSG_CLAIM, op->target.path, strlen(op->target.path));
}

int withheld_edit(const struct judge *judge, const char *path, const struct buf *content)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return -1;
    autoclose int answers = ends[0];
    autobuf struct buf body = {0};
    buf_add(&body, path, strlen(path) + 1);
    buf_add(&body, content->data, content->len);
    int sent = msg_send_fds(judge->events, MSG_EDIT, body.data, body.len, &ends[1], 1);
    close_fd(&ends[1]);
    autobuf struct buf answer = {0};
    int code = EBUSY;
    if (sent == 0 && read_all(answers, sizeof code, &answer) == 0 && answer.len == sizeof code)
        memcpy(&code, answer.data, sizeof code);
    errno = code;
    return code == 0 ? 0 : -1;
}
