/* Fills an agent's state directory with links and transcripts. The copies of files that can hold a
 * secret are the gateway's work: see gateway/secrets/agent_copies.h. */
#include "host/settings/agent.h"
#include "host/settings/loader.h"
#include "lib/agents/agent_directory.h"
#include "lib/base/digest.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"
#include "lib/policy/glob.h"

#include <sys/random.h>

struct state {
    struct policy *policy;
    const char *outer;
    const char *inner;
    int root;
};

static void put_link(const struct state *state, const char *name, const char *target)
{
    if (!agent_put_link(state->root, name, target))
        add_note(&state->policy->warnings,
                 "cannot pass %s on to the agent: %s; remove what is in the way in %s", name,
                 strerror(errno), state->inner);
}

/* The link goes straight to the real file, since the links on the way to it are not shown. */
static void link_to_users(const struct state *state, const char *name)
{
    autofree char *path = path_join(state->outer, name);
    autofree char *real = real_path(path);
    put_link(state, name, real);
}

/* A name that ends in a slash is a directory. A glob is only a grant, for drafts and locks. */
static void add_shared(const struct state *state, const char *name, struct strv *linked)
{
    if (glob_has_wildcard(name))
        return;
    autofree char *target = path_join(state->outer, name);
    struct error err;
    path_clean(target);
    if (ends_with(name, "/") && make_directories(target, 0700, &err) < 0)
        add_note(&state->policy->warnings, "%s", err.text);
    strv_add(linked, path_below(target, state->outer));
}

/* Such a link is of a file that is gone, or that the profile no longer links or shares. */
static void remove_stale_links(const struct state *state, const struct strv *linked)
{
    autostrv struct strv names = {0};
    if (list_names(state->root, ".", &names) < 0)
        return;
    autofree char *real = real_path(state->outer);
    for_each_string (name, &names) {
        autofree char *target = agent_read_link(state->root, *name);
        if (target && (path_within(target, state->outer) || path_within(target, real)) &&
            !strv_contains(linked, *name))
            agent_remove(state->root, *name);
    }
}

/* An agent remembers which key its user approved, so its stand-ins stay the same from run to run.
 * The agent sees them anyway, so it may see their seed. */
static void keep_seed(const struct state *state, json_t *agent)
{
    static const char name[] = ".stand-ins";
    autofree char *kept = agent_read_link(state->root, name);
    char seed[DIGEST_HEX_SIZE] = "";
    char fresh[DIGEST_HEX_SIZE / 2];
    if (!kept && getrandom(fresh, sizeof fresh, 0) == sizeof fresh) {
        digest_hex(fresh, sizeof fresh, seed);
        put_link(state, name, seed);
    }
    (void)json_object_set_new(agent, "seed", json_from_text(kept ? kept : seed));
}

/* The user's own instructions, and then what the agent must know of the sandbox. */
static void write_note(const struct state *state, const char *name)
{
    autofree char *path = path_join(state->outer, name);
    autofree char *real = real_path(path);
    autofree char *note = self_path("share/bawn/agent-note.md");
    autobuf struct buf text = {0};
    if (agent_may_read(state->policy, real) && !policy_may_have_written(state->policy, path) &&
        read_regular(real, DOCUMENT_MOST_BYTES, &text))
        buf_add_text(&text, "\n\n");
    if (!read_regular(note, DOCUMENT_MOST_BYTES, &text) ||
        !agent_put_file(state->root, name, &text))
        add_note(&state->policy->warnings, "cannot pass %s on to the agent: %s", name,
                 strerror(errno));
}

static int fill(struct policy *policy, json_t *agent, struct error *err)
{
    struct state state = {policy, json_text(agent, "outer"), json_text(agent, "inner"), -1};
    if (!policy_lists(policy, KEY_ALLOW_WRITE, state.inner))
        return fail(err, "the managed settings leave the agent no place for its state");
    if (make_directories(state.outer, 0700, err) < 0 ||
        make_directories(state.inner, 0700, err) < 0)
        return -1;
    autoclose int root = agent_directory_open(agent);
    if (root < 0)
        return fail_errno(err, "cannot open %s", state.inner);
    state.root = root;
    autostrv struct strv linked = {0};
    for_each_json (entry, json_object_get(agent, "link"))
        agent_matches(agent, json_string_value(entry), &linked);
    for_each_json (entry, json_object_get(agent, "share"))
        add_shared(&state, json_string_value(entry), &linked);
    remove_stale_links(&state, &linked);
    const char *note = json_text(agent, "noteIn");
    for_each_string (name, &linked) {
        if (!note || !streq(*name, note))
            link_to_users(&state, *name);
    }
    if (note)
        write_note(&state, note);
    if (json_text(agent, "beneath") && !agent_is_in_place(agent))
        put_link(&state, json_text(agent, "beneath"), ".");
    agent_transcripts_sync(policy, agent, root, &policy->warnings);
    keep_seed(&state, agent);
    return 0;
}

void agents_prepare(struct policy *policy)
{
    for_each_rule (rule, policy, KEY_AGENT) {
        struct error err;
        if (fill(policy, rule->detail, &err) < 0)
            add_note(&policy->warnings, "%s: %s", rule->text, err.text);
    }
}

void agents_finish(const struct policy *policy, struct buf *summary)
{
    autostrv struct strv warnings = {0};
    for_each_rule (rule, policy, KEY_AGENT) {
        autoclose int root = agent_is_prepared(rule) ? agent_directory_open(rule->detail) : -1;
        if (root >= 0)
            agent_transcripts_sync(policy, rule->detail, root, &warnings);
    }
    for_each_string (warning, &warnings)
        text_add_notice(summary, *warning);
}
