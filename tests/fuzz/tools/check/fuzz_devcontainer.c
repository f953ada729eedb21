#include "lib/base/mem.h"
#include "tools/check/lint.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autodocument struct document document = {0};
    struct error err;
    if (document_parse("devcontainer.json", data, size, &document, &err) < 0)
        return 0;
    autopolicy struct policy policy = {.home = xstrdup("/home/user")};
    autofindings struct findings found = {0};
    lint_devcontainer(&(struct subject){DIALECT_DEVCONTAINER, "devcontainer.json", &document,
                                        &policy, &policy, .found = &found});
    return 0;
}
