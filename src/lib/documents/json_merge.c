#include "lib/documents/json_merge.h"

void json_merge(json_t *ours, json_t *base, json_t *theirs)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (base, name, value) {
        json_t *own = json_object_get(ours, name);
        if (json_object_get(theirs, name))
            continue;
        if (json_is_object(own) && json_is_object(value))
            json_merge(own, value, NULL);
        if (json_object_size(own) == 0)
            (void)json_object_del(ours, name);
    }
    json_object_foreach (theirs, name, value) {
        json_t *own = json_object_get(ours, name);
        json_t *before = json_object_get(base, name);
        if (json_is_object(own) && json_is_object(value))
            json_merge(own, before, value);
        else if (!json_equal(before, value))
            (void)json_object_set_new(ours, name, json_deep_copy(value));
    }
}
