#include "lib/base/path.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

char *path_join(const char *directory, const char *name)
{
    if (name[0] == '/')
        return xstrdup(name);
    struct buf joined = {0};
    buf_add_text(&joined, directory);
    if (name[0] != '\0' && !ends_with(directory, "/"))
        buf_add_char(&joined, '/');
    buf_add_text(&joined, name);
    return buf_take(&joined);
}

void path_clean(char *path)
{
    size_t kept = 0;
    for (const char *at = path + strspn(path, "/"); *at; at += strspn(at, "/")) {
        size_t len = strcspn(at, "/");
        if (len == 2 && at[0] == '.' && at[1] == '.') {
            while (kept > 0 && path[--kept] != '/') {
            }
        } else if (len != 1 || at[0] != '.') {
            path[kept++] = '/';
            memmove(path + kept, at, len);
            kept += len;
        }
        at += len;
    }
    path[kept ? kept : 1] = '\0';
}

const char *path_below(const char *path, const char *directory)
{
    if (directory[0] == '/' && directory[1] == '\0')
        return path[0] == '/' ? path + 1 : NULL;
    size_t len = strlen(directory);
    if (strncmp(path, directory, len) != 0)
        return NULL;
    if (path[len] == '/')
        return path + len + 1;
    return path[len] == '\0' ? path + len : NULL;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash != path ? xstrndup(path, (size_t)(slash - path)) : xstrdup("/");
}
