#include "host/settings/place.h"

#include "lib/base/mem.h"

#include <string.h>

char *place_member(const char *place, const char *name)
{
    return xasprintf("%s%s%.200s", place, *place ? "." : "", name);
}

char *place_entry(const char *place, size_t index)
{
    return xasprintf("%s[%zu]", place, index);
}

json_t *value_at(json_t *root, const char *place)
{
    while (root && *place) {
        autofree char *name = xstrndup(place, strcspn(place, "."));
        root = json_object_get(root, name);
        place += strlen(name);
        place += *place == '.';
    }
    return root;
}
