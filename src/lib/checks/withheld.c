#include "lib/checks/withheld.h"

#include "lib/base/path.h"
#include "lib/checks/launcher.h"
#include "lib/policy/secret_file.h"

#include <string.h>

void withheld_claim(const struct checker *checker, const struct file_op *op,
                    const struct op_verdict *op_verdict)
{
    const char *workspace = checker->policy->workspace;
    const char *below = workspace ? path_below(op->target.path, workspace) : NULL;
    if (!below || checker->events < 0 || op->kind == WRITE_REMOVE || op->kind == WRITE_METADATA ||
        op->kind == WRITE_MKDIR || strstr(below, "node_modules/"))
        return;
    if (op_verdict->moves_directory || op_verdict->role == GIT_CONFIG ||
        secret_file_kind(op->target.path) != SECRET_FILE_NONE)
        (void)!msg_send(checker->events, MSG_CLAIM, op->target.path, strlen(op->target.path));
}

int withheld_edit(const struct checker *checker, const char *path, const struct buf *content)
{
    return launcher_ask(checker, MSG_EDIT, &(struct buf){0}, path, content);
}
