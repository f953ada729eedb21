#include "inside/guard/unseen.h"

#include "inside/guard/place.h"
#include "inside/landlock/view.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

char *unseen_spelling(struct call *call, const struct call_path *path)
{
    if (!path->text || !path->text[0])
        return NULL;
    autoclose int base = path->text[0] == '/' ? -1 : caller_directory(call, path->directory);
    autofree char *start = NULL;
    if (path->text[0] != '/' &&
        (base < 0 || place_real_path(call, base, &start) < 0 || start[0] != '/'))
        return NULL;
    autofree char *whole = path_join(start ? start : "/", path->text);
    path_clean(whole);
    return call->guard->config.view ? view_path_of(call->guard->config.view, whole) : steal(whole);
}

/* Whether the host's file would be missing from the view, if there is one. */
static bool unseen_path(const struct call *call, const char *path)
{
    const struct layout *layout = &call->guard->config.policy->layout;
    enum area_kind kind = layout_find(layout, path)->kind;
    return kind == AREA_ABSENT || (kind == AREA_HOME && !layout_keeps(layout, path));
}

static enum write_op kind_of(const struct call *call)
{
    long (*handler)(struct call *) = call->handler->serve;
    if (call->paths[1].text)
        return handler == serve_link ? WRITE_LINK : WRITE_RENAME;
    if (handler == serve_mkdir)
        return WRITE_MKDIR;
    if (handler == serve_symlink)
        return WRITE_SYMLINK;
    if (handler == serve_unlink)
        return WRITE_REMOVE;
    return handler == serve_mknod || (call->flags & O_CREAT) ? WRITE_OPEN : WRITE_METADATA;
}

/* Programs remove and probe missing names all the time, mostly by a short relative path. */
static bool may_lead_out(const struct call_path *path)
{
    return path->text && (path->text[0] == '/' || strstr(path->text, "../"));
}

void unseen_explain_write(struct call *call)
{
    if (!may_lead_out(&call->paths[0]) && !may_lead_out(&call->paths[1]))
        return;
    autofree char *first = unseen_spelling(call, &call->paths[0]);
    autofree char *second = unseen_spelling(call, &call->paths[1]);
    if (!first || !(unseen_path(call, first) || (second && unseen_path(call, second))))
        return;
    call_unlock(call);
    checker_explain_unseen(call->guard->checker,
                           (struct file_op){.kind = kind_of(call),
                                            .target = {-1, second ? second : first},
                                            .source = {-1, second ? first : NULL},
                                            .link_text = "",
                                            .flags = second ? 0 : call->flags,
                                            .caller = call->thread});
}
