#include "judge/withheld.h"

#include "base/path.h"
#include "judge/launcher.h"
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
    return launcher_ask(judge, MSG_EDIT, &(struct buf){0}, path, content);
}
