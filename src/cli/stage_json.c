#include "cli/stage_view.h"

#include "cli/cli.h"
#include "host/stage/patch.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

const char *stage_view_status(const struct change *change)
{
    return change->kind == CHANGE_ADD      ? "added"
           : change->kind == CHANGE_DELETE ? "deleted"
                                           : "modified";
}

const char *stage_view_type(uint64_t mode)
{
    return S_ISREG(mode)   ? "file"
           : S_ISDIR(mode) ? "directory"
           : S_ISLNK(mode) ? "symlink"
                           : "special file";
}

static json_t *describe_file(const struct identity *file)
{
    if (!file->mode)
        return json_null();
    autofree char *mode = xasprintf("%04o", plain_mode(file->mode) & ALLPERMS);
    return json_pack("{ss ss sI}", "type", stage_view_type(file->mode), "mode", mode, "size",
                     (json_int_t)(S_ISDIR(file->mode) ? 0 : file->size));
}

static void add_patch(const struct stage_view *view, const struct change *change, json_t *entry)
{
    autopatch struct patch patch = {0};
    patch_make(change, &patch);
    (void)json_object_update_new(
        entry,
        json_pack("{sb sI sI ss* so*}", "binary", patch.binary, "insertions",
                  (json_int_t)patch.hunks.added, "deletions", (json_int_t)patch.hunks.removed,
                  "error", patch.error ? strerror(patch.error) : NULL, "patch",
                  view->stat ? NULL : json_from_text(buf_text(&patch.hunks.text))));
}

int stage_view_json(const struct stage_view *view)
{
    json_t *changes = json_array();
    json_t *bookkeeping = json_array();
    for (size_t i = 0; i < view->review->count; i++) {
        const struct review_item *item = &view->review->items[i];
        const struct change *change = item->change;
        json_t *entry =
            json_pack("{so ss so so sb ss? so?}", "path", json_from_text(change_name(change)),
                      "status", stage_view_status(change), "old", describe_file(&change->real),
                      "new", describe_file(&change->staged), "conflict", change->conflict, "risk",
                      item->risk, "refused", item->refusal ? json_from_text(item->refusal) : NULL);
        if (item->rank != RANK_BOOKKEEPING)
            add_patch(view, change, entry);
        (void)json_array_append_new(item->rank == RANK_BOOKKEEPING ? bookkeeping : changes, entry);
    }
    autojson json_t *stage =
        json_pack("{so so sO so}", "workspace", json_from_text(view->workspace), "changes", changes,
                  "repositories", view->history, "gitFiles", bookkeeping);
    cli_print_json(stage);
    return cli_finish(0);
}
