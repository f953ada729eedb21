#include "lib/base/mem.h"
#include "tools/propose/urls.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autofree char *text = xstrndup((const char *)data, size);
    autostrv struct strv hosts = {0};
    urls_take_configured(text, "registry index-url", &hosts);
    urls_take_hosts(text, &hosts);
    for_each_string (host, &hosts)
        assert(!strpbrk(*host, "@/\"\n "));
    return 0;
}
