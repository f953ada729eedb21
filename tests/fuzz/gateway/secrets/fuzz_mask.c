/* The text of a masked file, under each way of masking. */
#include "gateway/secrets/mask.h"
#include "gateway/secrets/values.h"
#include "lib/base/mem.h"

#include <assert.h>

static const char *const ways[] = {
    "{}",
    "{\"extract\": \"token=(\\\\S+)\", \"maskDuplicates\": true}",
    "{\"extract\": \"(?=(\\\\w\\\\w\\\\w))\"}",
    "{\"decode\": \"jwt\"}",
    "{\"decode\": \"jwt\", \"path\": \"/f\", \"maskClaims\": [\"sub\"]}",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t seed[SHA256_BYTES] = {0};
    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        autojson json_t *how = json_loads(ways[i], 0, NULL);
        struct secret_settings settings = secret_settings_read(how);
        autojson json_t *owned = settings.document;
        struct mint mint = mint_for(seed, "label");
        autobuf struct buf out = {0};
        autopairs struct pairs pairs = {0};
        struct error err;
        enum mask_result result =
            mask_text(&settings, cursor_over(data, size), &mint, &out, &pairs, &err);
        assert(result != MASK_BAD_RULE);
        if (result != MASK_DONE)
            continue;
        assert(pairs.count > 0 && strlen(out.data) == out.len);
        struct values *values = values_new(&pairs);
        assert(swapper_keeps_length(&values->swaps[SCRUB]));
        values_release(values);
    }
    return 0;
}
