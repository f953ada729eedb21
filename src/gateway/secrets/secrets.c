#include "gateway/secrets/secrets.h"

#include "gateway/secrets/agent_copies.h"
#include "gateway/secrets/exposure.h"
#include "gateway/secrets/fetcher.h"
#include "gateway/secrets/mask.h"
#include "gateway/secrets/provide.h"
#include "gateway/secrets/sign_in.h"
#include "gateway/secrets/vault.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/roots.h"
#include "lib/policy/tls_settings.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/prctl.h>

/* What the gateway and its libraries go on reading. */
static const char *const kept_variables[] = {
    "http_proxy=",  "https_proxy=", "all_proxy=",   "no_proxy=", "OPENSSL_", "SSL_CERT_",
    "RES_OPTIONS=", "LOCALDOMAIN=", "HOSTALIASES=", "TZ=",       "PATH=",    "JAVA_HOME=",
};

static bool is_kept(const struct secrets *secrets, const char *variable)
{
    autofree char *name = xstrndup(variable, strcspn(variable, "="));
    for_each_in (kept, kept_variables)
        if (strncasecmp(variable, *kept, strlen(*kept)) == 0)
            return true;
    return names_file_of_roots(name) && !entry_find(secrets->entries, name);
}

/* In place, because /proc/PID/environ shows this memory whatever unsetenv() does. */
static void wipe_environment(const struct secrets *secrets)
{
    char **kept = environ;
    for (char **variable = environ; variable && *variable; variable++) {
        if (is_kept(secrets, *variable))
            *kept++ = *variable;
        else
            explicit_bzero(*variable, strlen(*variable));
    }
    if (kept)
        *kept = NULL;
}

/* Gateways that share the user's authority also share stand-ins, so that clients of a standalone
 * proxy outlive its restart. So do the runs of a whole agent in one workspace. */
static int choose_seed(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    const char *key_path = tls_settings_of(policy).key_path;
    if (!key_path) {
        random_bytes(secrets->seed, sizeof secrets->seed);
        for_each_rule (agent, policy, KEY_AGENT) {
            const char *kept = rule_detail(agent, "seed");
            if (kept)
                digest_hmac(bytes_of_text(kept), bytes_of_text("bawn stand-ins"), secrets->seed);
        }
        return 0;
    }
    autowipe struct buf key = {0};
    if (read_private_file(policy, key_path, &key, err) < 0)
        return fail_within(err, "caKeyPath");
    digest_hmac(bytes_of_buf(&key), bytes_of_text("bawn stand-ins"), secrets->seed);
    return 0;
}

static int hide_keys(const struct policy *policy, int channel, struct error *err)
{
    for_each_json (client, tls_settings_of(policy).clients) {
        const char *path = json_text(client, "keyPath");
        if (path && provide_hide(channel, path, err) < 0)
            return -1;
    }
    const char *path = tls_settings_of(policy).key_path;
    return path ? provide_hide(channel, path, err) : 0;
}

static void read_options(struct secrets *secrets, const struct policy *policy)
{
    static const char standard_id[] = "AWS_ACCESS_KEY_ID";
    const struct rule *sigv4 = policy_get(policy, KEY_SIGV4);
    json_decref(secrets->sigv4);
    json_decref(secrets->aws_pairs);
    secrets->sigv4 = sigv4 ? json_deep_copy(sigv4->detail) : NULL;
    secrets->aws_pairs = json_array();
    secrets->plain_text = policy_is_on(policy, KEY_PLAINTEXT_INJECT);
    bool paired = false;
    for_each_rule (rule, policy, KEY_AWS_PAIR) {
        const char *id = rule_detail(rule, "accessKeyIdVar");
        paired |= id && streq(id, standard_id);
        (void)json_array_append_new(secrets->aws_pairs, json_deep_copy(rule->detail));
    }
    if (!paired)
        (void)json_array_append_new(secrets->aws_pairs,
                                    json_pack("{ssss}", "accessKeyIdVar", standard_id,
                                              "secretAccessKeyVar", "AWS_SECRET_ACCESS_KEY"));
}

static int load(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno(err, "cannot turn core dumps off");
    /* The fetcher is forked before anything is read, so it holds no secret but its own. */
    if (entries_read(policy, &secrets->entries, err) < 0 ||
        fetcher_start(policy, secrets->entries, &secrets->fetcher, err) < 0 ||
        choose_seed(secrets, policy, err) < 0 || hide_keys(policy, secrets->channel, err) < 0 ||
        agent_copies_refresh(secrets, policy, err) < 0 || vault_fill(secrets, policy, err) < 0)
        return -1;
    if (secrets->fetcher >= 0 && fcntl(secrets->fetcher, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "cannot set up the fetcher's socket");
    return 0;
}

int secrets_open(const struct policy *policy, int channel, struct secrets **out, struct error *err)
{
    struct secrets *secrets = xmalloc(sizeof *secrets);
    *secrets = (struct secrets){.channel = channel, .fetcher = -1};
    read_options(secrets, policy);
    int result = load(secrets, policy, err);
    wipe_environment(secrets);
    if (result < 0)
        secrets_free(steal(secrets));
    *out = secrets;
    return result;
}

int secrets_refresh_fd(const struct secrets *secrets)
{
    return secrets->fetcher;
}

/* The command keeps the stand-ins that it started with, so the new values take them in order. */
static int renew(const struct secrets *secrets, struct entry *entry, struct cursor text,
                 struct error *err)
{
    struct mint mint = mint_for(secrets->seed, entry->name);
    autowipe struct buf masked = {0};
    autopairs struct pairs fresh = {0};
    if (mask_text(&entry->how, text, &mint, &masked, &fresh, err) != MASK_DONE)
        return -1;
    const struct pairs *old = &entry->values->pairs;
    if (fresh.count != old->count)
        return fail(err, "it now holds %zu secrets, not %zu", fresh.count, old->count);
    bool changed = false;
    for (size_t i = 0; i < fresh.count; i++) {
        changed |=
            !bytes_equal(secret_reveal(fresh.items[i].real), secret_reveal(old->items[i].real));
        free(fresh.items[i].stand_in);
        fresh.items[i].stand_in = xstrdup(old->items[i].stand_in);
    }
    if (changed) {
        values_release(entry->scrubbed);
        entry->scrubbed = entry->values;
        entry->values = values_new(&fresh);
    }
    return 0;
}

bool secrets_refresh(struct secrets *secrets)
{
    struct fetched fetched = {0};
    int received = fetcher_receive(secrets->fetcher, secrets->entries, &fetched);
    /* The fetcher ends by itself only when no source has a lifetime. */
    for (const struct entry *each = secrets->entries; received == 0 && each; each = each->next)
        if (each->how.source_lifetime > 0)
            vault_warn(secrets, each->name, "no longer renewed: the fetcher has ended");
    autowipe struct buf value = fetched.value;
    struct entry *entry = fetched.entry;
    if (!entry || !entry->values)
        return received != 0;
    bool failed = fetched.failed || renew(secrets, entry, bytes_of_buf(&value), &fetched.error) < 0;
    if (failed && !entry->failing)
        vault_warn(secrets, entry->name, "not renewed, so the last value stays in use: %s",
                   fetched.error.text);
    entry->failing = failed;
    return true;
}

int secrets_reload(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    if (entries_update(policy, secrets->entries, err) < 0)
        return -1;
    read_options(secrets, policy);
    return 0;
}

bool secrets_cover(const struct secrets *secrets, const struct host *host, uint16_t port)
{
    for (const struct entry *entry = secrets->entries; entry; entry = entry->next)
        if (entry_covers(entry, host, port))
            return true;
    return false;
}

void secrets_free(struct secrets *secrets)
{
    if (!secrets)
        return;
    for (struct entry *entry = secrets->entries; entry; entry = entry->next)
        sign_in_free(entry->sign_in);
    json_decref(secrets->aws_pairs);
    json_decref(secrets->sigv4);
    entries_free(&secrets->entries);
    close_fd(&secrets->fetcher);
    explicit_bzero(secrets->seed, sizeof secrets->seed);
    free(secrets);
}
