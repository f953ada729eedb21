/* Whatever comes before it, a token on a line of its own never reaches the copy. */
#include "host/home/without_secrets.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#define TOKEN "ghp_Zq81mVx04LkT7wYb2NcR5sHd9FgJ3pAe6UiO"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {"ini", "git", "json"};
    const struct policy policy = {0};
    autobuf struct buf text = {0};
    buf_add(&text, data, size);
    if (strstr(buf_text(&text), "ghp_"))
        return 0;
    buf_add_text(&text, "\n\n[section]\ntoken = " TOKEN "\n");
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        autobuf struct buf out = {0};
        if (without_secrets(&policy, formats[i], text.data, text.len, &out) < 0 && out.len > 0)
            abort();
        if (strstr(buf_text(&out), TOKEN))
            abort();
        if (without_secrets(&policy, formats[i], text.data, size, &out) < -1)
            abort();
    }
    return 0;
}
