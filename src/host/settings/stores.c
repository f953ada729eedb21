/* The credential stores of data/tools.json. They stay hidden where a rule opens what holds them. */
#include "host/home/tool_table.h"
#include "host/settings/loader.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

/* A variable that points at /dev/null, or at a directory that holds the work, names no store. */
static bool is_moved_store(const struct policy *policy, const char *path)
{
    return !path_within(path, "/dev") && !path_within(policy->home, path) &&
           !path_within(policy->start, path) && !policy_lists(policy, KEY_DENY_READ, path);
}

static void hide_store(struct loader *loader, const struct tool_row *row)
{
    const struct policy *policy = loader->policy;
    autostrv struct strv places = {0};
    tool_paths_expand(&(struct tool_paths){policy->home, .usual_only = true}, row->text, &places);
    for_each_string (place, &places)
        add_default_path(loader, KEY_DENY_READ, row->name, *place);
    autostrv struct strv moved = {0};
    if (row->text[0] == '$')
        tool_paths_expand(&(struct tool_paths){.home = policy->home}, row->text, &moved);
    for_each_string (place, &moved) {
        if (!strv_contains(&places, *place) && is_moved_store(policy, *place))
            add_default_path(loader, KEY_DENY_READ, row->name, *place);
    }
}

void stores_hide(struct loader *loader)
{
    for_each_tool_row(row, tool_secrets) hide_store(loader, row);
    autofree char *known_hosts = path_join(loader->policy->home, ".ssh/known_hosts");
    add_default_path(loader, KEY_ALLOW_READ, "known ssh hosts", known_hosts);
}
