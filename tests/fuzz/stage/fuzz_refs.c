#include "base/mem.h"
#include "stage/refs.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autojson json_t *refs = json_object();
    refs_parse_packed(cursor_over(data, size), refs);
    const char *name = NULL;
    json_t *id = NULL;
    json_object_foreach (refs, name, id)
        assert(is_object_id(json_string_value(id)));
    return 0;
}
