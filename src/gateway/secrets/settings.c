#include "gateway/secrets/settings.h"

#include "lib/base/text.h"

struct secret_settings secret_settings_read(const json_t *detail)
{
    json_t *document = json_deep_copy(detail);
    const json_t *source = json_object_get(document, "source");
    return (struct secret_settings){
        .document = document,
        .is_file = json_object_get(document, "path"),
        .extract = json_text(document, "extract"),
        .on_no_match = json_text(document, "onExtractNoMatch"),
        .decodes = json_object_get(document, "decode"),
        .claims = json_object_get(document, "maskClaims"),
        .masks_duplicates = json_is_true(json_object_get(document, "maskDuplicates")),
        .hosts = json_object_get(document, "injectHosts"),
        .in_body = json_is_true(json_object_get(document, "injectBody")),
        .has_source = source,
        .source_file = json_text(source, "file"),
        .source_command = json_object_get(source, "command"),
        .source_lifetime = json_integer_value(json_object_get(source, "ttl")),
    };
}

bool secret_settings_mask_alike(const struct secret_settings *left,
                                const struct secret_settings *right)
{
    static const char *const keys[] = {"extract", "decode", "maskClaims", "maskDuplicates",
                                       "source"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const json_t *one = json_object_get(left->document, keys[i]);
        const json_t *other = json_object_get(right->document, keys[i]);
        if (one != other && !json_equal(one, other))
            return false;
    }
    return true;
}
