/* Input: NAME=VALUE. */
#include "lib/base/mem.h"
#include "lib/policy/secret_value.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *input = xstrndup(size ? (const char *)data : "", size);
    size_t len = strcspn(input, "=");
    autofree char *name = xstrndup(input, len);
    autofree char *value = xstrdup(input + len + (input[len] != '\0'));
    (void)is_secret_value(VALUE_OF_SETTING, name, value);
    (void)is_secret_value(VALUE_OF_SETTING, name, NULL);
    /* What gives a value away in a variable does so in a dotenv file too. */
    if (is_secret_value(VALUE_OF_VARIABLE, "", value) &&
        !is_secret_value(VALUE_OF_DOTENV, "", value))
        abort();
    (void)is_secret_value(VALUE_OF_DOTENV, name, value);
    return 0;
}
