#include "host/home/view_builder.h"

#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <limits.h>
#include <sys/stat.h>

void view_put(struct view_builder *builder, enum area_kind kind, const char *path,
              const char *source, const char *reason)
{
    bool is_directory = kind != AREA_LINK && kind != AREA_COPY;
    layout_put(builder->layout, &(struct area){kind, path, source, reason, is_directory});
}

static bool is_shown(const struct view_builder *builder, const char *real)
{
    return layout_find(builder->layout, real)->kind == AREA_HOST;
}

void view_show_real(struct view_builder *builder, const char *real, const char *reason)
{
    struct stat status;
    /* Whether these two stay private is for lib/checks/reach.h to say. */
    if (is_shown(builder, real) || streq(real, "/tmp") || streq(real, "/dev/shm") ||
        lstat(real, &status) < 0 || S_ISLNK(status.st_mode))
        return;
    layout_put(builder->layout,
               &(struct area){AREA_HOST, real, NULL, reason, S_ISDIR(status.st_mode)});
}

void view_show_links(struct view_builder *builder, const char *path, const char *reason)
{
    autostrv struct strv links = {0};
    links_on_path(path, &links);
    for_each_string (link, &links) {
        char text[PATH_MAX] = "";
        if (!is_shown(builder, *link) && readlink(*link, text, sizeof text - 1) > 0)
            view_put(builder, AREA_LINK, *link, text, reason);
    }
}

void view_show(struct view_builder *builder, const char *path, const char *reason)
{
    bool absent = false;
    autofree char *real = resolve_path(&builder->resolver, path, &absent);
    if (absent)
        return;
    view_show_real(builder, real, reason);
    if (!streq(real, path))
        view_show_links(builder, path, reason);
}
