#include "lib/base/self.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <limits.h>

char *self_executable(void)
{
    char path[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", path, sizeof path);
    return len > 0 ? xstrndup(path, (size_t)len) : xstrdup("/usr/bin/bawn");
}

char *self_path(const char *relative)
{
    autofree char *executable = self_executable();
    autofree char *directory = path_parent(executable);
    const char *up = ends_with(directory, "/libexec/bawn") ? "../.." : "..";
    char *path = xasprintf("%s/%s/%s", directory, up, relative);
    path_clean(path);
    return path;
}

char *self_launcher(void)
{
    autofree char *executable = self_executable();
    return strstr(executable, "/libexec/bawn/bawn-") ? self_path("bin/bawn") : steal(executable);
}
