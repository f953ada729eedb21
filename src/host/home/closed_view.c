#include "host/home/closed_view.h"

#include "host/home/view_builder.h"
#include "host/settings/dirs.h"
#include "host/settings/loader.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

/* Work trees share the home of their repository. A pointer that the far end does not vouch for
 * could name any repository, so it counts for nothing. The caller frees the result. */
static char *owner_of_home(const struct loader *loader)
{
    const struct policy *policy = loader->policy;
    if (!loader->git_links_back)
        return xstrdup(policy_place(policy));
    return streq(path_name(loader->git_common), ".git") ? path_parent(loader->git_common)
                                                        : xstrdup(loader->git_common);
}

void closed_view_begin(struct loader *loader)
{
    autofree char *homes = settings_state_path(HOMES_NAME);
    autofree char *real = resolve_path(&loader->resolver, homes, NULL);
    autofree char *owner = owner_of_home(loader);
    autofree char *id = settings_workspace_id(owner);
    loader->policy->layout.store = path_join(real, id);
}

/* $HOME and $PWD go on naming their directories, whatever links they are spelled with. */
static void add_spelling(struct view_builder *builder, const char *variable, const char *meant)
{
    autofree char *path = path_from(variable);
    if (!path || streq(path, meant))
        return;
    autofree char *real = resolve_path(&builder->resolver, path, NULL);
    if (streq(real, meant))
        view_show_links(builder, path, variable);
}

/* At the host's path, where programs look for the sockets that a rule allows. */
static void add_runtime_directory(struct view_builder *builder)
{
    autofree char *path = path_from("XDG_RUNTIME_DIR");
    if (!path)
        return;
    bool absent = false;
    autofree char *real = resolve_path(&builder->resolver, path, &absent);
    const struct policy *policy = builder->policy;
    const struct area *area = layout_find(builder->layout, real);
    if (streq(area->path, real) || path_within(policy->home, real) ||
        path_within(policy->start, real) || policy_covers(policy, KEY_ALLOW_WRITE, real) ||
        (area->kind == AREA_HOST && (absent || path_within(real, "/dev"))))
        return;
    view_put(builder, AREA_PRIVATE, real, NULL, "XDG_RUNTIME_DIR");
    add_spelling(builder, "XDG_RUNTIME_DIR", real);
}

static void add_kept(struct view_builder *builder, const struct placement *placed)
{
    const struct layout *layout = builder->layout;
    enum area_kind around = layout_find(layout, placed->path)->kind;
    /* Its hard links to the host's files must not be found by a run that has no cache there. */
    bool is_linked = policy_runs_on(builder->policy, "landlock") &&
                     (placed->kind == PLACED_CACHE || placed->kind == PLACED_UNSHARED ||
                      (placed->kind == PLACED_OWN && around == AREA_HOST));
    autofree char *kept = xasprintf("%s/%s/%s", layout->store,
                                    is_linked ? LINKED_CACHES_NAME : OWN_HOME_NAME, placed->kept);
    autofree char *present = layout_stored_path(layout, placed->path);
    bool in_place = present && streq(present, kept);
    if (placed->kind == PLACED_COPY) {
        /* A rule that shows the file means the real one. */
        bool shown = around == AREA_HOST &&
                     policy_covers(builder->policy, KEY_ALLOW_READ, placed->path) &&
                     verdict_read(builder->policy, placed->path).outcome == OUTCOME_ALLOW;
        if (!shown)
            view_put(builder, AREA_COPY, placed->path,
                     in_place && around != AREA_CACHE ? NULL : kept, placed->tool);
    } else if (placed->kind == PLACED_CACHE) {
        if (around != AREA_CACHE)
            view_put(builder, AREA_CACHE, placed->path, kept, placed->tool);
    } else if (placed->kind == PLACED_UNSHARED) {
        view_put(builder, AREA_OWN, placed->path, kept, placed->tool);
    } else if (!layout_keeps(layout, placed->path) &&
               (around != AREA_HOST || access(placed->path, F_OK) == 0)) {
        /* What is shown already stays so. */
        view_put(builder, around == AREA_HOST ? AREA_CACHE : AREA_OWN, placed->path, kept,
                 placed->tool);
    }
}

static void add_placement(struct view_builder *builder, const struct placement *placed)
{
    if (placed->kind != PLACED_SHOWN && placed->kind != PLACED_LINK) {
        add_kept(builder, placed);
        return;
    }
    /* An image brings its own toolchains. */
    if (view_shows(builder, placed->path) || policy_get(builder->policy, KEY_IMAGE))
        return;
    layout_put(builder->layout, &(struct area){placed->target ? AREA_LINK : AREA_HOST, placed->path,
                                               placed->target, placed->tool, placed->is_directory});
}

static void link_to_copy(struct view_builder *builder, const json_t *agent, const char *name)
{
    autofree char *outer = resolve_path(&builder->resolver, json_text(agent, "outer"), NULL);
    autofree char *path = path_join(outer, name);
    autofree char *copy = path_join(json_text(agent, "inner"), name);
    if (layout_keeps(builder->layout, path))
        view_put(builder, AREA_LINK, path, copy, "the agent's copy");
}

static void add_agents_in_place(struct view_builder *builder)
{
    for_each_rule (rule, builder->policy, KEY_AGENT) {
        if (!agent_is_in_place(rule->detail))
            continue;
        for_each_json (copy, json_object_get(rule->detail, "copy"))
            link_to_copy(builder, rule->detail, json_text(copy, "name"));
        if (rule_detail(rule, "noteIn"))
            link_to_copy(builder, rule->detail, rule_detail(rule, "noteIn"));
    }
}

/* pnpm keeps its store in a directory on PATH. What is written in a cache never runs outside. */
static bool protects_a_cache(struct policy *policy, const struct rule *rule, const void *with)
{
    (void)with;
    const struct area *area = layout_keeps(&policy->layout, rule->real);
    return area && area->kind != AREA_HOME && rule->origin.layer == LAYER_DEFAULT &&
           streq(rule->origin.key, ORIGIN_SEARCH_PATH) &&
           !layout_has_below(&policy->layout, rule->real);
}

int closed_view_fill(struct policy *policy, const char *command, struct placements *placements,
                     struct error *err)
{
    struct view_builder builder = {.policy = policy, .layout = &policy->layout};
    placements_find(policy, &builder.resolver, command, placements);
    view_add_system(&builder);
    view_add_home(&builder);
    int result = view_add_rules(&builder, err);
    add_runtime_directory(&builder);
    for_each_placement (placed, placements)
        add_placement(&builder, placed);
    add_agents_in_place(&builder);
    add_spelling(&builder, "HOME", policy->home);
    add_spelling(&builder, "PWD", policy->start);
    view_add_denied(&builder);
    view_add_granted_directories(&builder);
    policy_remove_if(policy, KEY_PROTECT, protects_a_cache, NULL);
    resolver_free(&builder.resolver);
    return result;
}

int closed_view_settle(struct policy *policy, const char *command, struct error *err)
{
    autoplacements struct placements placements = {0};
    return policy->layout.store ? closed_view_fill(policy, command, &placements, err) : 0;
}
