/* The organisation's policy: its files and its locks. */
#include "base/directory.h"
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "settings/formats.h"

#include <fcntl.h>

int list_drop_ins(const char *directory, struct strv *paths, struct error *err)
{
    autofree char *followed = path_join(directory, ".");
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, followed, &names) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", directory);
    for_each_string (name, &names) {
        if (**name != '.' && ends_with(*name, ".json"))
            strv_add_owned(paths, path_join(directory, *name));
    }
    return 0;
}

static int read_files(struct loader *loader, const char *directory, struct error *err)
{
    autofree char *drop_ins = path_join(directory, "managed.d");
    autostrv struct strv paths = {0};
    strv_add_owned(&paths, path_join(directory, "managed.json"));
    if (list_drop_ins(drop_ins, &paths, err) < 0)
        return -1;
    for_each_string (path, &paths) {
        struct source source = {loader, LAYER_MANAGED, .file = *path};
        autodocument struct document document = {0};
        int found = source_open(&source, DOCUMENT_MANAGED, &document, err);
        if (found < 0 || (found > 0 && bawn_format_read(&source, err) < 0))
            return -1;
    }
    return 0;
}

int managed_read(struct loader *loader, struct error *err)
{
    autofree char *directory = path_join(loader->etc, "bawn");
    bool absent = false;
    autofree char *real = resolve_path(&loader->resolver, directory, &absent);
    char first;
    if (absent && (streq(real, directory) || readlink(directory, &first, 1) < 0))
        return 0;
    if (absent)
        error_set(err, 0, "%s is a link to nothing", directory);
    else if (read_files(loader, directory, err) == 0)
        return 0;
    if (err->fix[0] == '\0')
        error_set_fix(err, "ask your administrator: nothing runs until the managed settings load");
    return -1;
}

static const struct {
    enum key lock;
    enum key covers[9];
} locks[] = {
    {KEY_LOCK_WRITE, {KEY_ALLOW_WRITE}},
    {KEY_LOCK_READ, {KEY_ALLOW_READ, KEY_SECRET_FILE}},
    {KEY_LOCK_UNPROTECT, {KEY_UNPROTECT, KEY_ALLOW_GIT_CONFIG}},
    {KEY_LOCK_DEVICES, {KEY_ALLOW_DEVICE}},
    {KEY_LOCK_DOMAINS,
     {KEY_ALLOW_HOST, KEY_REQUEST_ALLOW_READ, KEY_REQUEST_ALLOW_WRITE, KEY_ASK, KEY_PARENT_PROXY,
      KEY_MITM_PROXY, KEY_HTTP_PROXY_PORT, KEY_SOCKS_PROXY_PORT, KEY_AMBIGUOUS_TARGET}},
    {KEY_LOCK_PORTS, {KEY_ALLOW_HOST_PORT, KEY_PUBLISH}},
    {KEY_LOCK_SOCKETS, {KEY_ALLOW_SOCKET, KEY_ALLOW_ALL_SOCKETS}},
    {KEY_LOCK_CREDENTIALS,
     {KEY_SECRET_ENV, KEY_SECRET_FILE, KEY_AWS_PAIR, KEY_SIGV4, KEY_PLAINTEXT_INJECT,
      KEY_TLS_TERMINATE}},
    {KEY_LOCK_ENVIRONMENT, {KEY_PASS_ENV}},
    {KEY_LOCK_IGNORED, {KEY_IGNORE_VIOLATIONS}},
    {KEY_LOCK_WEAKER, {KEY_ALLOW_WEAKER, KEY_NESTED_USERNS}},
    {KEY_LOCK_EXCLUDED, {KEY_EXCLUDED_COMMAND}},
};

struct locking {
    const char *by;
    /* For another tool's lock: its managed files. Profiles, which run that tool, are spared too. */
    const struct strv *spared;
};

static bool is_locked_out(struct policy *policy, const struct rule *rule, const void *with)
{
    const struct locking *locking = with;
    const struct origin *origin = &rule->origin;
    if (origin->layer == LAYER_DEFAULT || origin->layer == LAYER_MANAGED ||
        (key_type(rule->key) == TYPE_BOOL && rule->number == 0) ||
        (locking->spared && origin->layer == LAYER_PROFILE) ||
        (locking->spared && origin->file && strv_contains(locking->spared, origin->file)))
        return false;
    autofree char *shown = rule_describe(rule);
    add_note(origin->layer == LAYER_FLAG ? &policy->warnings : &policy->notes,
             "%s is ignored because of %s", shown, locking->by);
    /* Dropping a mask must not uncover what it masked. */
    if (rule->key == KEY_SECRET_ENV || rule->key == KEY_SECRET_FILE) {
        bool is_file = rule->key == KEY_SECRET_FILE;
        struct rule deny = {.key = is_file ? KEY_DENY_READ : KEY_DENY_ENV,
                            .origin = *origin,
                            .text = xstrdup(rule->text),
                            .real = is_file ? real_path(rule->text) : NULL};
        policy_add(policy, &deny);
    }
    return true;
}

static void lock_enforce(struct policy *policy, enum key lock, const char *by,
                         const struct strv *spared)
{
    const struct locking locking = {by, spared};
    for (size_t i = 0; i < ARRAY_LEN(locks); i++) {
        for (size_t j = 0; locks[i].lock == lock && j < ARRAY_LEN(locks[i].covers); j++)
            policy_remove_if(policy, locks[i].covers[j], is_locked_out, &locking);
    }
}

static int enforce_minimum_boundary(struct policy *policy, struct error *err)
{
    static const char names[] = BOUNDARY_NAMES;
    const struct rule *minimum = policy_get(policy, KEY_MINIMUM_BOUNDARY);
    const struct rule *chosen = policy_get(policy, KEY_BOUNDARY);
    if (!minimum)
        return 0;
    if (!chosen) {
        struct rule rule = {KEY_BOUNDARY, minimum->origin, .text = xstrdup(minimum->text)};
        policy_add(policy, &rule);
    } else if (strstr(names, chosen->text) < strstr(names, minimum->text)) {
        autofree char *wanted = rule_describe(chosen);
        autofree char *least = rule_describe(minimum);
        error_set(err, 0, "%s is weaker than %s", wanted, least);
        return fail_with_fix(err, "use --boundary %s", minimum->text);
    }
    return 0;
}

int locks_apply(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    for (size_t i = 0; i < ARRAY_LEN(locks); i++) {
        if (policy_is_on(policy, locks[i].lock)) {
            autofree char *by = rule_describe(policy_get(policy, locks[i].lock));
            lock_enforce(policy, locks[i].lock, by, NULL);
        }
    }
    if (loader->tool_locks_domains)
        lock_enforce(policy, KEY_LOCK_DOMAINS, "the agent's managed settings",
                     &loader->tool_managed);
    if (loader->tool_locks_reads)
        lock_enforce(policy, KEY_LOCK_READ, "the agent's managed settings", &loader->tool_managed);
    if (policy_is_on(policy, KEY_LOCK_WRITE) && policy->workspace &&
        path_within(policy->home, policy->workspace)) {
        autofree char *by = rule_describe(policy_get(policy, KEY_LOCK_WRITE));
        error_set(err, 0, "--workspace %s holds the home directory, which %s forbids",
                  policy->workspace, by);
        return fail_with_fix(err, "name a project's directory");
    }
    return enforce_minimum_boundary(policy, err);
}
