#include "vm/tools.h"

#include "base/mem.h"
#include "base/path.h"

char *tool_find(const char *name)
{
    static const char *const places[] = {"/usr/local/bin",
                                         "/usr/bin",
                                         "/bin",
                                         "/usr/libexec",
                                         "/usr/lib/qemu",
                                         "/usr/lib",
                                         "/run/current-system/sw/bin"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        autofree char *path = path_join(places[i], name);
        if (access(path, X_OK) == 0)
            return steal(path);
    }
    return NULL;
}
