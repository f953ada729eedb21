#include "host/undo/shared_files.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

void shared_files_take(struct shared_files *shared, const struct timeline_source *record)
{
    uint64_t type = record->numbers[0];
    if (type != UNDO_SHARED && !(type == UNDO_AFTER && shared->files))
        return;
    if (!shared->files)
        *shared = (struct shared_files){json_object(), json_object()};
    autofree char *name = xasprintf("%s%s", record->run->id, record->path);
    if (type == UNDO_SHARED) {
        struct content_name inode = content_name(identity_from_numbers(record->numbers + 2).inode);
        uint64_t bound =
            record->until == UINT64_MAX ? record->run->last_written + UNRECORDED_NS : record->until;
        if (!json_object_get(shared->files, inode.text))
            (void)json_object_set_new(shared->files, inode.text, json_object());
        (void)json_object_set_new_nocheck(json_object_get(shared->files, inode.text), name,
                                          json_integer((json_int_t)bound));
        (void)json_array_append_new(json_list(shared->inodes, name), json_string(inode.text));
        return;
    }
    const json_t *inodes = json_object_get(shared->inodes, name);
    for (size_t i = 0; i < json_array_size(inodes); i++) {
        json_t *names =
            json_object_get(shared->files, json_string_value(json_array_get(inodes, i)));
        (void)json_object_del(names, name);
        (void)json_object_set_new(names, "", json_integer((json_int_t)record->numbers[1]));
    }
    (void)json_object_del(shared->inodes, name);
}

uint64_t shared_files_settled(const struct shared_files *shared, uint64_t inode)
{
    json_t *names = json_object_get(shared->files, content_name(inode).text);
    json_int_t latest = 0;
    const char *name = NULL;
    const json_t *time = NULL;
    json_object_foreach (names, name, time) {
        if (json_integer_value(time) > latest)
            latest = json_integer_value(time);
    }
    return (uint64_t)latest;
}

void shared_files_free(struct shared_files *shared)
{
    json_decref(shared->files);
    json_decref(shared->inodes);
}
