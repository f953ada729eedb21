/* Chooses the paths that a refusal's advice names with --allow-write. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/checks/state.h"

#include <ctype.h>
#include <fcntl.h>

enum {
    RANDOM_LETTERS = 6, /* as mkstemp() takes */
};

/* Whether some part has a process id, a counter or a hash, or letters of both cases mixed. */
static bool has_generated_part(const char *name)
{
    size_t letters = 0;
    bool mixed = false;
    for (const char *at = name; *at; at++) {
        letters = isalnum((unsigned char)*at) ? letters + 1 : 0;
        mixed = letters > 1 && (mixed || isupper((unsigned char)*at));
        if (isdigit((unsigned char)*at) || (mixed && letters >= RANDOM_LETTERS))
            return true;
    }
    return false;
}

static bool caller_was_given(pid_t caller, const char *name)
{
    autobuf struct buf line = {0};
    read_process_file(caller, "cmdline", &line);
    return line.len > 0 && memmem(line.data, line.len, name, strlen(name));
}

/* Whether the next run may choose another name, or move this one into place. A wrong yes only
 * makes the advice name the directory. */
static bool has_temporary_name(const struct file_op *op)
{
    if (op->kind == WRITE_OPEN && (op->flags & O_TMPFILE) == O_TMPFILE)
        return true;
    const char *name = path_name(op->target.path);
    if (end_mode(&op->target) || caller_was_given(op->caller, name))
        return false;
    bool exclusive = op->kind == WRITE_OPEN && (op->flags & O_EXCL) && !ends_with(name, ".lock");
    return exclusive || has_generated_part(name) || strcasestr(name, "tmp") ||
           strcasestr(name, "temp");
}

void choose_grants(const struct policy *policy, const struct file_op *op, struct strv *grants)
{
    bool moves = op->kind == WRITE_RENAME || op->kind == WRITE_EXCHANGE;
    const char *path = op->target.path;
    /* A granted directory is a mount point, which cannot be moved or removed. */
    bool unmounts = (moves || op->kind == WRITE_REMOVE) &&
                    (op->unseen ? op->flags == AT_REMOVEDIR
                                : S_ISDIR(end_mode(moves ? &op->source : &op->target)));
    bool temporary = !moves && has_temporary_name(op);
    autofree char *parent = path_parent(path);
    /* In the home or the root only a grant of everything would help, and programs try those places
     * to learn where they can write. */
    if (temporary && path_within(policy->home, parent))
        return;
    bool whole = unmounts || temporary;
    if (op->source.path)
        strv_add_owned(grants, whole ? path_parent(op->source.path) : xstrdup(op->source.path));
    strv_add(grants, whole ? parent : path);
    /* A lock file is renamed over the file that it locks. */
    if (!whole && (op->flags & O_EXCL) && ends_with(path, ".lock") && !ends_with(path, "/.lock"))
        strv_add_owned(grants, xstrndup(path, strlen(path) - strlen(".lock")));
    strv_sort_unique(grants);
}
