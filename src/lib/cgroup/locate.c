#include "lib/cgroup/locate.h"

#include "lib/base/mem.h"
#include "lib/base/mount_table.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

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

static bool lists(struct cursor names, const char *controller)
{
    for (struct cursor name; next_item(&names, ',', &name);)
        if (spells(name, controller))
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

/* Lines are ID:CONTROLLERS:PATH. */
static char *own_cgroup(struct cursor cgroups, const char *controller)
{
    for (struct cursor line, id, names; next_item(&cgroups, '\n', &line);)
        if (cursor_until(&line, ':', &id) && cursor_until(&line, ':', &names) &&
            (controller ? lists(names, controller) : names.left == 0))
            return xstrndup((const char *)line.at, line.left);
    return NULL;
}

static char *directory_in_mount(const struct mount_entry *mount, const char *cgroup,
                                const char *controller)
{
    struct cursor options = cursor_over(mount->options, strlen(mount->options));
    const char *rest = path_below(cgroup, mount->root);
    if (!rest || !streq(mount->type, controller ? "cgroup" : "cgroup2") ||
        (controller && !lists(options, controller)))
        return NULL;
    return path_join(mount->point, rest);
}

char *cgroup_locate(struct cursor cgroups, struct cursor mountinfo, const char *controller)
{
    autofree char *cgroup = own_cgroup(cgroups, controller);
    /* ".." means a cgroup outside this cgroup namespace. */
    if (!cgroup || *cgroup != '/' || starts_with(cgroup, "/../") || streq(cgroup, "/.."))
        return NULL;
    automounts struct mount_table table = {0};
    mount_table_parse(mountinfo, &table);
    char *found = NULL;
    for (size_t i = table.count; !found && i-- > 0;)
        found = directory_in_mount(&table.entries[i], cgroup, controller);
    return found;
}
