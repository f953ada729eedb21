/* Fills an agent's state directory. Sandboxes write there, perhaps at this moment, so nothing in it
 * is opened through a link, and every name is made afresh and renamed into place. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/verdict.h"
#include "settings/agent.h"
#include "settings/digest.h"
#include "settings/loader.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    MOST_COPIED_BYTES = 64 << 20,
};

struct state {
    struct policy *policy;
    const json_t *agent;
    const char *outer;
    const char *inner;
    int root;
    char draft[32];
};

/* Opens the directory that holds `name`, making it if need be. */
static int open_holder(const struct state *state, const char *name)
{
    autostrv struct strv parts = {0};
    strv_split(&parts, name, "/");
    int directory = fcntl(state->root, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; directory >= 0 && i + 1 < parts.count; i++) {
        autoclose int parent = directory;
        (void)mkdirat(parent, parts.items[i], 0700);
        directory = openat(parent, parts.items[i], O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return directory;
}

/* Moves the draft to `name` if it was `made`, and otherwise says why the agent will lack it. */
static bool install(const struct state *state, bool made, const char *name)
{
    autoclose int holder = made ? open_holder(state, name) : -1;
    if (holder >= 0 && renameat(state->root, state->draft, holder, path_name(name)) == 0)
        return true;
    add_note(&state->policy->warnings,
             "cannot pass %s on to the agent: %s; remove what is in the way in %s", name,
             strerror(errno), state->inner);
    (void)unlinkat(state->root, state->draft, 0);
    return false;
}

static bool remove_name(const struct state *state, const char *name)
{
    autoclose int holder = open_holder(state, name);
    return unlinkat(holder, path_name(name), 0) == 0;
}

static bool is_link_to(const struct state *state, const char *name, const char *target)
{
    char present[PATH_MAX] = "";
    autoclose int holder = open_holder(state, name);
    return readlinkat(holder, path_name(name), present, sizeof present - 1) > 0 &&
           streq(present, target);
}

static void put_link(const struct state *state, const char *name, const char *target)
{
    if (!is_link_to(state, name, target))
        (void)install(state, symlinkat(target, state->root, state->draft) == 0, name);
}

static void link_matches(const struct state *state, const char *pattern)
{
    autobuf struct buf whole = {0};
    glob_quote(&whole, state->outer);
    buf_printf(&whole, "/%s", pattern);
    glob_t found = {0};
    int status = glob(whole.data, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++) {
        const char *name = path_below(found.gl_pathv[i], state->outer);
        if (name)
            put_link(state, name, found.gl_pathv[i]);
    }
    globfree(&found);
}

/* A name that ends in a slash is a directory. A glob is only a grant, for drafts and locks. */
static void share(const struct state *state, const char *name)
{
    if (glob_has_wildcard(name))
        return;
    autofree char *target = path_join(state->outer, name);
    struct error err;
    path_clean(target);
    if (ends_with(name, "/") && make_directories(target, 0700, &err) < 0)
        add_note(&state->policy->warnings, "%s", err.text);
    put_link(state, path_below(target, state->outer), target);
}

/* Sign-ins are hidden by default from everything but their own agent. No other rule gives way. */
static bool may_copy(const struct policy *policy, const char *path)
{
    autofree char *real = real_path(path);
    struct verdict verdict = verdict_read(policy, real);
    return verdict_allows(&verdict) || (verdict.rule->origin.layer == LAYER_DEFAULT &&
                                        streq(verdict.rule->origin.key, ORIGIN_AGENT_SIGN_INS));
}

/* An API key moves from the file to a variable, where the gateway masks it. */
static void take_key(const struct state *state, const json_t *entry, json_t *root)
{
    const char *member = json_text(entry, "keyMember");
    const char *variable = json_text(entry, "keyVariable");
    const char *key = member ? json_text(root, member) : NULL;
    if (key && variable && policy_lists(state->policy, KEY_SECRET_ENV, variable))
        (void)setenv(variable, key, 0);
    if (key)
        (void)json_object_del(root, member);
}

/* False if the text has to be changed but is no JSON object. */
static bool adapt(const struct state *state, const json_t *entry, struct buf *text)
{
    json_t *changes = json_object_get(entry, "set");
    if (!changes && !json_object_get(entry, "keyMember"))
        return true;
    autojson json_t *root =
        text->len ? json_loadb(text->data, text->len, JSON_ALLOW_NUL, NULL) : json_object();
    if (!json_is_object(root) || (changes && json_object_update_recursive(root, changes) < 0))
        return false;
    take_key(state, entry, root);
    autofree char *dumped = json_dumps(root, JSON_INDENT(2));
    buf_truncate(text, 0);
    buf_add_text(text, dumped ? dumped : "");
    return dumped != NULL;
}

/* What the agent changes in its copy, such as an answered dialog, lasts until the user's own file
 * changes. A link beside the copy holds the digest of what was copied last. */
static void copy(const struct state *state, const json_t *entry)
{
    const char *name = json_text(entry, "name");
    const char *usual =
        json_is_true(json_object_get(state->agent, "moved")) ? NULL : json_text(entry, "usual");
    autofree char *path = usual ? xstrdup(usual) : path_join(state->outer, name);
    autobuf struct buf text = {0};
    autofree char *stamp = xasprintf(".copied/%s", name);
    bool found = may_copy(state->policy, path) && read_regular(path, MOST_COPIED_BYTES, &text);
    if (!found && !json_object_get(entry, "set")) {
        if (remove_name(state, stamp))
            (void)remove_name(state, name);
        return;
    }
    if (!adapt(state, entry, &text)) {
        add_note(&state->policy->warnings, "%s is not a JSON object, so the agent does not get it",
                 path);
        return;
    }
    char digest[DIGEST_HEX_SIZE];
    digest_hex(buf_text(&text), text.len, digest);
    struct stat status;
    if (is_link_to(state, stamp, digest) &&
        fstatat(state->root, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
        return;
    autoclose int fd =
        openat(state->root, state->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (install(state, fd >= 0 && write_all(fd, buf_text(&text), text.len) == 0, name))
        put_link(state, stamp, digest);
}

/* An agent remembers which key its user approved, so its stand-ins stay the same from run to run.
 * They owe nothing to the real values, and the agent sees them anyway, so it may see their seed. */
static void keep_seed(const struct state *state, json_t *agent)
{
    static const char name[] = ".stand-ins";
    char seed[DIGEST_HEX_SIZE] = "";
    char fresh[DIGEST_HEX_SIZE / 2];
    if (readlinkat(state->root, name, seed, sizeof seed - 1) != sizeof seed - 1) {
        if (getrandom(fresh, sizeof fresh, 0) != sizeof fresh)
            return;
        digest_hex(fresh, sizeof fresh, seed);
        put_link(state, name, seed);
    }
    (void)json_object_set_new(agent, "seed", json_from_text(seed));
}

static int fill(struct policy *policy, json_t *agent, struct error *err)
{
    struct state state = {policy, agent, json_text(agent, "outer"), json_text(agent, "inner"),
                          -1,     ""};
    if (!policy_lists(policy, KEY_ALLOW_WRITE, state.inner))
        return fail(err, "the managed settings leave the agent no place for its state");
    if (make_directories(state.outer, 0700, err) < 0 ||
        make_directories(state.inner, 0700, err) < 0)
        return -1;
    autoclose int root = open(state.inner, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (root < 0)
        return fail_errno(err, "cannot open %s", state.inner);
    state.root = root;
    (void)snprintf(state.draft, sizeof state.draft, ".draft-%d", (int)getpid());
    (void)unlinkat(root, state.draft, 0);
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(agent, "link"), i, entry)
        link_matches(&state, json_string_value(entry));
    json_array_foreach (json_object_get(agent, "share"), i, entry)
        share(&state, json_string_value(entry));
    json_array_foreach (json_object_get(agent, "copy"), i, entry)
        copy(&state, entry);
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
    (void)policy, (void)summary;
}
