#include "lib/checks/reach.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <sys/stat.h>

const char *const private_directories[] = {"/tmp", "/dev/shm", NULL};

static const char *private_directory_of(const char *path)
{
    return text_match(path, path_within, private_directories);
}

void reach_of_grant(const struct rule *rule, struct strv *writable)
{
    autofree char *base = rule_base(rule);
    struct stat status;
    autofree char *directory = nearest_directory(base, &status);
    const char *private = private_directory_of(directory);
    if (!private && (path_within(directory, "/dev") || path_within(directory, "/proc")))
        return;
    /* Only a grant of all of /tmp gives up the private one. */
    if (!private || !streq(directory, private) || (!rule->glob && streq(base, private)))
        strv_add(writable, directory);
    else if (!rule->glob && stat(base, &status) == 0)
        strv_add(writable, base);
}

static void add_shown(struct reach *reach, const char *path)
{
    const char *private = path ? private_directory_of(path) : NULL;
    if (private && !streq(path, private) && access(path, F_OK) == 0)
        strv_add(&reach->shown, path);
}

void reach_find(const struct policy *policy, struct reach *reach)
{
    *reach = (struct reach){.layout = &policy->layout};
    for_each_rule (rule, policy, KEY_ALLOW_WRITE)
        reach_of_grant(rule, &reach->writable);
    add_shown(reach, policy->workspace);
    add_shown(reach, policy->home);
    add_shown(reach, policy->start);
    static const enum key naming[] = {KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    for_each_in (key, naming) {
        for_each_rule (rule, policy, *key) {
            autofree char *base = rule->text[0] == '/' ? rule_base(rule) : NULL;
            add_shown(reach, base);
            /* Only srt asks for the host's own /tmp, read-only, in place of the private one. */
            if (base && json_object_get(rule->detail, "hostDirectory"))
                strv_add(&reach->shown, base);
        }
    }
    strv_sort_unique(&reach->writable);
    strv_sort_unique(&reach->shown);
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Whether an entry at or beneath `floor` holds the path. */
static bool holds(const struct strv *list, const char *path, const char *floor)
{
    autofree char *above = xstrdup(path);
    while (list->count > 0 && path_within(above, floor)) {
        if (bsearch(&above, list->items, list->count, sizeof *list->items, compare_entries))
            return true;
        char *slash = strrchr(above, '/');
        if (!slash || streq(above, "/"))
            break;
        slash[slash == above] = '\0';
    }
    return false;
}

bool reach_is_private(const struct reach *reach, const char *path)
{
    const char *private = private_directory_of(path);
    if (reach->layout->store) {
        const struct area *area = layout_find(reach->layout, path);
        if (area->kind != AREA_PRIVATE || !private || !streq(area->path, private))
            return area->kind == AREA_PRIVATE;
    }
    return private && !holds(&reach->writable, path, private) &&
           !holds(&reach->shown, path, private);
}

bool reach_is_writable(const struct reach *reach, const char *path)
{
    const char *private = private_directory_of(path);
    return holds(&reach->writable, path, private ? private : "/");
}

void reach_free(struct reach *reach)
{
    strv_free(&reach->writable);
    strv_free(&reach->shown);
}
