/* What the rules add to the closed view. */
#include "host/home/closed_view.h"
#include "host/home/view_builder.h"
#include "host/settings/loader.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/verdict.h"

#include <fcntl.h>

enum {
    MOST_SOCKET_TABLE_BYTES = 16 << 20,
};

static const char by_rule[] = "named by a rule";

bool closed_view_grants_home(const struct policy *policy)
{
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(grant);
        if (path_within(policy->home, base))
            return true;
    }
    return false;
}

/* Shows what a read glob matches, and not the directories in which it looks. */
static void show_matches(struct view_builder *builder, const struct rule *rule,
                         const char *directory)
{
    if (view_shows(builder, directory) && !path_within(builder->policy->home, directory))
        return;
    for_each_entry (entry, stream, directory) {
        autofree char *path = path_join(directory, entry->d_name);
        if (rule_covers(rule, path) && !streq(path, builder->policy->home))
            view_show_real(builder, path, by_rule);
        else if (rule_reaches_below(rule, path) &&
                 S_ISDIR(resolver_look(&builder->resolver, path)->mode))
            show_matches(builder, rule, path);
    }
}

static void show_rule(struct view_builder *builder, const struct rule *rule)
{
    if (rule->text[0] != '/')
        return;
    autofree char *base = rule_base(rule);
    if (rule->glob && rule->key != KEY_ALLOW_WRITE)
        show_matches(builder, rule, base);
    else
        view_show_real(builder, base, by_rule);
    if (streq(rule->text, rule->real))
        return;
    autofree char *spelled = rule->glob ? glob_base(rule->text) : xstrdup(rule->text);
    struct verdict verdict = verdict_read(builder->policy, base);
    if (rule->glob || verdict_allows(&verdict))
        view_show_links(builder, spelled, by_rule);
}

/* The path is the last field of a line, and the only one that starts with a slash. */
static void show_all_sockets(struct view_builder *builder)
{
    autobuf struct buf table = {0};
    autostrv struct strv lines = {0};
    if (read_file(AT_FDCWD, "/proc/net/unix", MOST_SOCKET_TABLE_BYTES, &table,
                  &(struct error){0}) == 0)
        strv_split(&lines, buf_text(&table), "\n");
    for_each_string (line, &lines) {
        char *path = strstr(*line, " /");
        struct stat status;
        if (!path || strchr(*line, '@') || stat(++path, &status) < 0 || !S_ISSOCK(status.st_mode))
            continue;
        path_clean(path);
        if (!path_within(path, "/tmp"))
            view_show(builder, path, "all sockets are allowed");
    }
}

/* The home stays the workspace's own, so that tools can still write their new dot names. What the
 * real one has is shown in it, name by name. */
static int show_real_home(struct view_builder *builder, struct error *err)
{
    const struct policy *policy = builder->policy;
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, policy->home, &names) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot list %s", policy->home);
    for_each_string (name, &names) {
        autofree char *path = path_join(policy->home, *name);
        autofree char *real = resolve_path(&builder->resolver, path, NULL);
        struct verdict verdict = verdict_read(policy, path);
        if (!verdict_allows(&verdict))
            continue;
        if (!streq(real, path)) {
            view_show_links(builder, path, by_rule);
        } else if (streq(*name, ".cache") && !policy_covers(policy, KEY_ALLOW_WRITE, path)) {
            autofree char *kept = layout_stored_path(builder->layout, path);
            view_put(builder, AREA_CACHE, path, kept, "the user's caches");
        } else {
            view_show_real(builder, path, by_rule);
        }
    }
    return 0;
}

static void explain_granted_home(struct policy *policy)
{
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(grant);
        if (!grant->glob || !path_within(policy->home, base))
            continue;
        autofree char *shown = rule_describe(grant);
        add_note(&policy->warnings,
                 "%s can match anywhere in %s, so the command sees your real home; name the paths, "
                 "or start the pattern in a smaller directory",
                 shown, base);
    }
}

void view_add_home(struct view_builder *builder)
{
    autofree char *own = path_join(builder->layout->store, OWN_HOME_NAME);
    if (!streq(builder->policy->home, "/"))
        view_put(builder, AREA_HOME, builder->policy->home, own, "the workspace's own home");
}

int view_add_rules(struct view_builder *builder, struct error *err)
{
    struct policy *policy = builder->policy;
    if (policy->workspace)
        view_show_real(builder, policy->workspace, "workspace");
    if (!path_within(policy->home, policy->start))
        view_show_real(builder, policy->start, "current directory");
    static const enum key naming[] = {KEY_ALLOW_WRITE, KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    for_each_in (key, naming) {
        for_each_rule (rule, policy, *key)
            show_rule(builder, rule);
    }
    if (policy_is_on(policy, KEY_ALLOW_ALL_SOCKETS))
        show_all_sockets(builder);
    if (closed_view_grants_home(policy)) {
        explain_granted_home(policy);
        view_put(builder, AREA_HOST, policy->home, NULL, by_rule);
        return 0;
    }
    if (streq(policy->home, "/"))
        return 0;
    /* Again, since a rule may have named the home itself. */
    view_add_home(builder);
    bool opened = policy_covers(policy, KEY_ALLOW_READ, policy->home) ||
                  (policy->workspace && path_within(policy->home, policy->workspace));
    return opened ? show_real_home(builder, err) : 0;
}

/* The gateway covers the place with the file's stand-in. */
static void make_room_for_mask(struct view_builder *builder, const char *path)
{
    autofree char *real = resolve_path(&builder->resolver, path, NULL);
    mode_t mode = resolver_look(&builder->resolver, real)->mode;
    if (!mode)
        return;
    if (!layout_shows_host(builder->layout, real))
        layout_put(builder->layout,
                   &(struct area){AREA_ABSENT, real, NULL, "masked file", S_ISDIR(mode)});
    view_show_links(builder, path, "masked file");
}

/* The user's deny is covered as in the open view, so that a program hears of it. But a directory
 * among the home's dot names is the workspace's own, and tools need to write there. */
void view_add_denied(struct view_builder *builder)
{
    const struct policy *policy = builder->policy;
    for_each_rule (mask, policy, KEY_SECRET_FILE)
        make_room_for_mask(builder, mask->text);
    for_each_rule (deny, policy, KEY_DENY_READ) {
        struct stat status;
        if (deny->origin.layer == LAYER_DEFAULT || deny->glob || deny->absent ||
            json_object_get(deny->detail, "wholeDisk") || path_within(policy->home, deny->real) ||
            layout_shows_host(builder->layout, deny->real) ||
            layout_find(builder->layout, deny->real)->kind == AREA_PRIVATE ||
            lstat(deny->real, &status) < 0 ||
            (S_ISDIR(status.st_mode) && layout_keeps(builder->layout, deny->real)) ||
            verdict_read(policy, deny->real).outcome != OUTCOME_DENY)
            continue;
        view_show_real(builder, deny->real, "hidden by a rule");
        if (!streq(deny->text, deny->real))
            view_show_links(builder, deny->text, "hidden by a rule");
    }
}

/* The names stay in view, but nothing of what they hold. */
static void show_without_contents(struct view_builder *builder, const char *directory)
{
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, directory, &names) < 0)
        return;
    for_each_string (name, &names) {
        autofree char *path = path_join(directory, *name);
        if (!streq(layout_find(builder->layout, path)->path, path))
            view_put(builder, AREA_ABSENT, path, NULL, "beside a grant");
    }
    view_put(builder, AREA_HOST, directory, NULL, "holds a grant");
}

/* A grant that is a file, or not there yet, can be made or replaced only through its directory. In
 * the home that would show too much, so own_home_finish() carries it over. */
void view_add_granted_directories(struct view_builder *builder)
{
    const struct policy *policy = builder->policy;
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(grant);
        struct stat status;
        autofree char *directory = nearest_directory(base, &status);
        enum area_kind kind = layout_find(builder->layout, directory)->kind;
        if ((kind == AREA_ABSENT || kind == AREA_HOME) && !path_within(policy->home, directory) &&
            !layout_keeps(builder->layout, directory))
            show_without_contents(builder, directory);
    }
}
