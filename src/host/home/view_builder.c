#include "host/home/view_builder.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

void view_put(struct view_builder *builder, enum area_kind kind, const char *path,
              const char *source, const char *reason)
{
    bool is_directory = kind != AREA_LINK && kind != AREA_COPY;
    layout_put(builder->layout, &(struct area){kind, path, source, reason, is_directory});
}

bool view_shows(const struct view_builder *builder, const char *real)
{
    return layout_find(builder->layout, real)->kind == AREA_HOST;
}

void view_show_real(struct view_builder *builder, const char *real, const char *reason)
{
    /* Whether these two stay private is for lib/checks/reach.h to say. */
    if (view_shows(builder, real) || streq_any(real, "/tmp", "/dev/shm"))
        return;
    mode_t mode = resolver_look(&builder->resolver, real)->mode;
    if (mode && !S_ISLNK(mode))
        layout_put(builder->layout, &(struct area){AREA_HOST, real, NULL, reason, S_ISDIR(mode)});
}

void view_show_links(struct view_builder *builder, const char *path, const char *reason)
{
    autolocation struct location location = resolver_locate(&builder->resolver, path);
    for_each_string (link, &location.links) {
        const char *text = resolver_look(&builder->resolver, *link)->link_text;
        if (text && !view_shows(builder, *link))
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
