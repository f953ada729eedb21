#include "lib/policy/layout.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/phrase.h"

/* The index of the first area whose path does not sort before `path`. */
static size_t first_from(const struct layout *layout, const char *path)
{
    size_t first = 0;
    for (size_t end = layout->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (strcmp(layout->areas[middle].path, path) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const struct area *layout_find(const struct layout *layout, const char *path)
{
    static const struct area open = {AREA_HOST, "/", NULL, SAY(NO_RULE_HIDES), true};
    static const struct area absent = {AREA_ABSENT, "/", NULL, SAY(NOTHING_SHOWS_PATH), true};
    if (!layout->store)
        return &open;
    /* What lies deeper than any area cannot matter. */
    autofree char *above = xstrndup(path, layout->longest + 1);
    for (;;) {
        size_t at = first_from(layout, above);
        if (at < layout->count && streq(layout->areas[at].path, above))
            return &layout->areas[at];
        char *slash = strrchr(above, '/');
        if (!slash || streq(above, "/"))
            return &absent;
        slash[slash == above] = '\0';
    }
}

bool layout_shows_host(const struct layout *layout, const char *path)
{
    enum area_kind kind = layout_find(layout, path)->kind;
    return kind == AREA_HOST || kind == AREA_CACHE;
}

bool layout_has_below(const struct layout *layout, const char *directory)
{
    autofree char *start = xasprintf("%s/", streq(directory, "/") ? "" : directory);
    size_t at = first_from(layout, start);
    at += at < layout->count && streq(layout->areas[at].path, "/");
    return at < layout->count && starts_with(layout->areas[at].path, start);
}

/* The area whose mount has the path. */
static const struct area *find_mounted(const struct layout *layout, const char *path)
{
    const struct area *area = layout_find(layout, path);
    if (area->kind != AREA_COPY || area->source)
        return area;
    autofree char *parent = path_parent(area->path);
    return layout_find(layout, parent);
}

char *layout_stored_path(const struct layout *layout, const char *path)
{
    const struct area *area = find_mounted(layout, path);
    if (!area->source || area->kind == AREA_LINK)
        return NULL;
    const char *below = path_below(path, area->path);
    return *below ? path_join(area->source, below) : xstrdup(area->source);
}

const struct area *layout_keeps(const struct layout *layout, const char *path)
{
    const struct area *area = find_mounted(layout, path);
    if (area->kind == AREA_HOME)
        return *path_below(path, area->path) == '.' ? area : NULL;
    return area->kind == AREA_OWN || area->kind == AREA_CACHE ? area : NULL;
}

static void area_free(struct area *area)
{
    free((char *)area->path);
    free((char *)area->source);
    free((char *)area->reason);
}

void layout_put(struct layout *layout, const struct area *area)
{
    struct area copy = {area->kind, xstrdup(area->path),
                        area->source ? xstrdup(area->source) : NULL, xstrdup(area->reason),
                        area->is_directory};
    size_t at = first_from(layout, copy.path);
    if (at < layout->count && streq(layout->areas[at].path, copy.path)) {
        area_free(&layout->areas[at]);
    } else {
        layout->areas = array_grow(layout->areas, layout->count, sizeof copy);
        memmove(&layout->areas[at + 1], &layout->areas[at], (layout->count++ - at) * sizeof copy);
    }
    layout->areas[at] = copy;
    if (strlen(copy.path) > layout->longest)
        layout->longest = strlen(copy.path);
}

void layout_free(struct layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        area_free(&layout->areas[i]);
    free(layout->areas);
    free(layout->store);
    *layout = (struct layout){0};
}
