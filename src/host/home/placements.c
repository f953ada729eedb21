/* Makes the list from data/tools.json, and leaves out what another placement already holds. */
#include "host/home/placement_finder.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/verdict.h"

#include <fcntl.h>

/* In the workspace's home, this holds what is kept for paths outside the home. */
static const char elsewhere[] = ".bawn-elsewhere";

struct location finder_locate(struct finder *finder, const char *path)
{
    struct location location = resolver_locate(finder->resolver, path);
    bool refused = location.links.count > RESOLVER_MOST_LINKS ||
                   path_within(location.real, "/proc") || path_within(location.real, "/dev");
    for_each_string (link, &location.links)
        refused = refused || policy_may_have_written(finder->policy, *link);
    if (!refused)
        return location;
    location_free(&location);
    return (struct location){0};
}

static void add_matches(struct finder *finder, const char *path, struct strv *out)
{
    const char *star = strpbrk(path, "*?");
    if (!star) {
        strv_add(out, path);
        return;
    }
    const char *slash = memrchr(path, '/', (size_t)(star - path));
    const char *rest = strchrnul(star, '/');
    autofree char *parent = xstrndup(path, (size_t)(slash - path));
    autofree char *pattern = xstrndup(slash + 1, (size_t)(rest - slash - 1));
    autolocation struct location directory = finder_locate(finder, parent);
    autostrv struct strv names = {0};
    if (!S_ISDIR(directory.mode) || list_names(AT_FDCWD, directory.real, &names) < 0)
        return;
    for_each_string (name, &names) {
        autofree char *match = xasprintf("%s/%s%s", parent, *name, rest);
        if (!strpbrk(*name, "*?") && glob_match_name(pattern, *name, false))
            add_matches(finder, match, out);
    }
}

void finder_expand(struct finder *finder, const char *text, struct strv *out)
{
    autostrv struct strv patterns = {0};
    tool_paths_expand(&finder->paths, text, glob_has_wildcard(text) ? &patterns : out);
    for_each_string (pattern, &patterns)
        add_matches(finder, *pattern, out);
}

bool finder_is_data_directory(const struct finder *finder, const char *real)
{
    const char *home = finder->policy->home;
    if (path_within(home, real))
        return true;
    for_each_string (directory, &finder->wide) {
        if (path_within(*directory, real))
            return true;
    }
    const char *in_home = path_below(real, home);
    for_each_tool_row (row, tool_data) {
        if (in_home ? row->text[0] == '~' && glob_match_name(row->text + 2, in_home, true)
                    : row->text[0] == '/' &&
                          glob_cover_length(row->text, real) == (ptrdiff_t)strlen(real))
            return true;
    }
    return false;
}

bool is_system_path(const char *real)
{
    return text_match(real, path_within,
                      TEXTS("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt", "/nix",
                            "/snap", "/home/linuxbrew"));
}

static struct placement *append(struct finder *finder, enum placement_kind kind, const char *path)
{
    return array_add(finder->list->items, finder->list->count,
                     (struct placement){kind, xstrdup(path), .tool = finder->tool});
}

void finder_add_links(struct finder *finder, const struct location *location)
{
    for_each_string (link, &location->links) {
        const char *text = resolver_look(finder->resolver, *link)->link_text;
        if (text)
            append(finder, PLACED_LINK, *link)->target = xstrdup(text);
    }
}

struct placement *finder_add(struct finder *finder, enum placement_kind kind,
                             const struct location *location)
{
    finder_add_links(finder, location);
    if (policy_may_have_written(finder->policy, location->real))
        return NULL;
    struct placement *item = append(finder, kind, location->real);
    item->is_directory = kind == PLACED_OWN || S_ISDIR(location->mode);
    if (kind != PLACED_SHOWN) {
        const char *in_home = path_below(item->path, finder->policy->home);
        item->kept = in_home ? xstrdup(in_home) : xasprintf("%s%s", elsewhere, item->path);
    }
    return item;
}

/* The dot names of the home and the private /tmp are writable as they are. */
static void add_own(struct finder *finder, const struct location *location)
{
    const char *home = finder->policy->home;
    const char *in_home = path_below(location->real, home);
    autofree char *parent = path_parent(location->real);
    if (location->mode && !S_ISDIR(location->mode))
        return;
    if (in_home ? in_home[0] == '.' : path_within(location->real, "/tmp"))
        finder_add_links(finder, location);
    /* An empty directory must not take the place of one such as /usr/share. */
    else if (!path_within(home, location->real) &&
             !(is_system_path(location->real) && finder_is_data_directory(finder, parent)))
        finder_add(finder, PLACED_OWN, location);
}

void finder_place(struct finder *finder, enum placement_kind kind, const char *path)
{
    autolocation struct location location = finder_locate(finder, path);
    if (!location.real)
        return;
    bool is_directory = S_ISDIR(location.mode);
    bool is_data = is_directory && finder_is_data_directory(finder, location.real);
    if (kind == PLACED_SHOWN && is_data)
        finder_add_installation(finder, path);
    else if (kind == PLACED_OWN || (kind == PLACED_CACHE && (is_data || !is_directory)))
        add_own(finder, &location);
    else if (is_directory || (kind == PLACED_SHOWN && S_ISREG(location.mode)))
        finder_add(finder, kind, &location);
}

static void add_rows(struct finder *finder, const struct tool_row *rows, enum placement_kind kind)
{
    for_each_tool_row (row, rows) {
        autostrv struct strv paths = {0};
        finder->tool = row->tool;
        finder_expand(finder, row->text, &paths);
        for_each_string (path, &paths)
            finder_place(finder, kind, *path);
    }
}

static void note_wide_directories(struct finder *finder)
{
    for_each_tool_row (row, tool_data) {
        autostrv struct strv paths = {0};
        if (row->text[0] == '$')
            tool_paths_expand(&finder->paths, row->text, &paths);
        for_each_string (path, &paths) {
            autolocation struct location location = finder_locate(finder, *path);
            if (location.real)
                strv_add(&finder->wide, location.real);
        }
    }
}

/* A directory's contents come straight after it. At one path, the kind that is kept comes first. */
static int compare_placements(const void *left_item, const void *right_item)
{
    static const int rank[] = {[PLACED_COPY] = 0,  [PLACED_LINK] = 1, [PLACED_CACHE] = 2,
                               [PLACED_SHOWN] = 3, [PLACED_OWN] = 4,  [PLACED_UNSHARED] = 5};
    const struct placement *left = left_item;
    const struct placement *right = right_item;
    size_t same = 0;
    while (left->path[same] && left->path[same] == right->path[same])
        same++;
    int left_byte = left->path[same] == '/' ? 1 : (unsigned char)left->path[same] * 2;
    int right_byte = right->path[same] == '/' ? 1 : (unsigned char)right->path[same] * 2;
    return left_byte != right_byte ? left_byte - right_byte : rank[left->kind] - rank[right->kind];
}

/* `around` is the nearest placement that holds the item, or NULL. */
static bool adds_something(const struct placement *item, const struct placement *around)
{
    if (around && streq(around->path, item->path))
        return false;
    if (item->kind == PLACED_COPY)
        return true;
    if (item->kind == PLACED_CACHE)
        return !around || around->kind != PLACED_CACHE;
    if (item->kind == PLACED_UNSHARED)
        return around && around->kind == PLACED_CACHE;
    if (item->kind == PLACED_OWN)
        return !around;
    return around ? around->kind == PLACED_OWN : !is_system_path(item->path);
}

/* Whether the user's rules hide it. The defaults also hide what a copy stands in for. */
static bool is_denied(const struct policy *policy, const struct placement *item)
{
    for_each_rule (deny, policy, KEY_DENY_READ) {
        if (deny->origin.layer == LAYER_DEFAULT &&
            (item->kind == PLACED_COPY || item->kind == PLACED_LINK || deny->absent))
            continue;
        const char *path =
            item->source && rule_covers(deny, item->source) ? item->source : item->path;
        if (rule_covers(deny, path) && verdict_read(policy, path).outcome == OUTCOME_DENY)
            return true;
    }
    return false;
}

static void placement_free(struct placement *item)
{
    free(item->path);
    free(item->target);
    free(item->kept);
    free(item->source);
}

static void settle(const struct policy *policy, struct placements *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_placements);
    autofree size_t *enclosing = xcalloc(list->count + 1, sizeof *enclosing);
    size_t depth = 0;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct placement *item = &list->items[i];
        while (depth > 0 && !path_within(item->path, list->items[enclosing[depth - 1]].path))
            depth--;
        const struct placement *around = depth > 0 ? &list->items[enclosing[depth - 1]] : NULL;
        if (!adds_something(item, around) || is_denied(policy, item)) {
            placement_free(item);
            continue;
        }
        list->items[kept] = *item;
        enclosing[depth++] = kept++;
    }
    list->count = kept;
}

void placements_find(const struct policy *policy, struct resolver *resolver, const char *command,
                     struct placements *list)
{
    struct finder finder = {policy, resolver, list, .paths.home = policy->home};
    note_wide_directories(&finder);
    /* Settings come first, because they can move a cache. */
    finder_add_settings(&finder, NULL);
    add_rows(&finder, tool_shown, PLACED_SHOWN);
    add_rows(&finder, tool_caches, PLACED_CACHE);
    add_rows(&finder, tool_writes, PLACED_OWN);
    add_rows(&finder, tool_unshared, PLACED_UNSHARED);
    finder_add_programs(&finder, command);
    settle(policy, list);
    strv_free(&finder.paths.moved);
    strv_free(&finder.wide);
    strv_free(&finder.done);
}

void placements_free(struct placements *list)
{
    for (size_t i = 0; i < list->count; i++)
        placement_free(&list->items[i]);
    free(list->items);
}
