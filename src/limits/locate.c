#include "limits/locate.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

/* As cursor_until(), but the last item needs no delimiter. */
static bool next_item(struct cursor *list, char delimiter, struct cursor *item)
{
    return list->left > 0 &&
           (cursor_until(list, (uint8_t)delimiter, item) || cursor_take(list, list->left, item));
}

static bool spells(struct cursor text, const char *word)
{
    return text.left == strlen(word) && memcmp(text.at, word, text.left) == 0;
}

bool cgroup_lists(struct cursor list, char separator, const char *word)
{
    for (struct cursor line; next_item(&list, '\n', &line);)
        for (struct cursor item; next_item(&line, separator, &item);)
            if (spells(item, word))
                return true;
    return false;
}

uint64_t cgroup_counter(struct cursor text, const char *key)
{
    for (struct cursor line, name; next_item(&text, '\n', &line);) {
        if (!cursor_until(&line, ' ', &name) || !spells(name, key))
            continue;
        autofree char *digits = xstrndup((const char *)line.at, line.left);
        uint64_t value = 0;
        return parse_uint(digits, UINT64_MAX, &value) ? value : 0;
    }
    return 0;
}

/* mountinfo writes a space, a tab, a newline and a backslash as three octal digits. */
static char *unescape(struct cursor field)
{
    return text_unescape_octal(xstrndup((const char *)field.at, field.left));
}

/* Lines are ID:CONTROLLERS:PATH. */
static char *own_cgroup(struct cursor cgroups, const char *controller)
{
    for (struct cursor line, id, names; next_item(&cgroups, '\n', &line);)
        if (cursor_until(&line, ':', &id) && cursor_until(&line, ':', &names) &&
            (controller ? cgroup_lists(names, ',', controller) : names.left == 0))
            return xstrndup((const char *)line.at, line.left);
    return NULL;
}

/* Lines are ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS. */
static char *directory_in_mount(struct cursor line, const char *cgroup, const char *controller)
{
    enum {
        ROOT = 3,
        MOUNT_POINT,
        LEADING
    };
    struct cursor fields[LEADING];
    struct cursor field;
    struct cursor type;
    for (size_t i = 0; i < LEADING; i++)
        if (!cursor_until(&line, ' ', &fields[i]))
            return NULL;
    while (cursor_until(&line, ' ', &field) && !spells(field, "-"))
        continue;
    if (!cursor_until(&line, ' ', &type) || !cursor_until(&line, ' ', &field) ||
        !spells(type, controller ? "cgroup" : "cgroup2") ||
        (controller && !cgroup_lists(line, ',', controller)))
        return NULL;
    autofree char *root = unescape(fields[ROOT]);
    autofree char *mount_point = unescape(fields[MOUNT_POINT]);
    const char *rest = *root == '/' && *mount_point == '/' ? path_below(cgroup, root) : NULL;
    if (!rest)
        return NULL;
    return *rest ? xasprintf("%s/%s", mount_point, rest) : steal(mount_point);
}

char *cgroup_locate(struct cursor cgroups, struct cursor mountinfo, const char *controller)
{
    autofree char *cgroup = own_cgroup(cgroups, controller);
    /* ".." means a cgroup outside this cgroup namespace. */
    if (!cgroup || *cgroup != '/' || starts_with(cgroup, "/../") || streq(cgroup, "/.."))
        return NULL;
    char *found = NULL;
    for (struct cursor line; next_item(&mountinfo, '\n', &line);) {
        char *directory = directory_in_mount(line, cgroup, controller);
        if (directory) {
            free(found);
            found = directory;
        }
    }
    return found;
}
