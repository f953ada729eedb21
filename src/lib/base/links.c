#include "lib/base/links.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <limits.h>
#include <string.h>

enum {
    MOST_LINKS = 40,
};

void links_on_path(const char *path, struct strv *links)
{
    autostrv struct strv pending = {0};
    strv_add(&pending, path);
    for (size_t next = 0; next < pending.count && next <= MOST_LINKS; next++) {
        const char *whole = pending.items[next];
        for (size_t end = strspn(whole, "/"); whole[end]; end += strspn(whole + end, "/")) {
            size_t start = end;
            end += strcspn(whole + end, "/");
            autofree char *prefix = xstrndup(whole, end);
            char text[PATH_MAX];
            ssize_t len = readlink(prefix, text, sizeof text - 1);
            if (len <= 0)
                continue;
            text[len] = '\0';
            autofree char *above = xstrndup(whole, start);
            autofree char *directory = real_path(above);
            autofree char *link = path_join(directory, prefix + start);
            if (strv_contains(links, link))
                continue;
            strv_add(links, link);
            strv_add_owned(&pending, path_join(directory, text));
        }
    }
}
