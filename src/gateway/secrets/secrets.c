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
    for (size_t i = 0; i < ARRAY_LEN(kept_variables); i++)
        if (strncasecmp(variable, kept_variables[i], strlen(kept_variables[i])) == 0)
            return true;
    return names_file_of_roots(name) && !vault_slot(secrets, name);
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
    const json_t *clients = tls_settings_of(policy).clients;
    for (size_t i = 0; i < json_array_size(clients); i++) {
        const char *path = json_text(json_array_get(clients, i), "keyPath");
        if (path && provide_hide(channel, path, err) < 0)
            return -1;
    }
    const char *path = tls_settings_of(policy).key_path;
    return path ? provide_hide(channel, path, err) : 0;
}

static int load(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return fail_errno(err, "cannot turn core dumps off");
    /* The fetcher is forked before anything is read, so it holds no secret but its own. */
    if (entries_read(policy, &secrets->entries, err) < 0 ||
        fetcher_start(policy, &secrets->entries, &secrets->fetcher, err) < 0 ||
        choose_seed(secrets, policy, err) < 0 || hide_keys(policy, secrets->channel, err) < 0 ||
        agent_copies_refresh(secrets, policy, err) < 0 || vault_fill(secrets, policy, err) < 0)
        return -1;
    if (secrets->fetcher >= 0 && fcntl(secrets->fetcher, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(err, "cannot set up the fetcher's socket");
    return 0;
}

int secrets_open(const struct policy *policy, int channel, struct secrets **out, struct error *err)
{
    struct secrets *secrets = xcalloc(1, sizeof *secrets);
    secrets->channel = channel;
    secrets->fetcher = -1;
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
static int renew(const struct secrets *secrets, struct slot *slot, struct cursor text,
                 struct error *err)
{
    struct mint mint = mint_for(secrets->seed, slot->name);
    autowipe struct buf masked = {0};
    autopairs struct pairs fresh = {0};
    if (mask_text(&slot->how, text, &mint, &masked, &fresh, err) != MASK_DONE)
        return -1;
    const struct pairs *old = &slot->values->pairs;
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
        values_release(slot->previous);
        slot->previous = slot->values;
        slot->values = values_new(&fresh);
    }
    return 0;
}

/* It ends by itself only when no source has a lifetime. */
static void warn_of_lost_fetcher(const struct secrets *secrets)
{
    for (size_t i = 0; i < secrets->slot_count; i++)
        if (secrets->slots[i].how.source_lifetime > 0)
            vault_warn(secrets, secrets->slots[i].name, "no longer renewed: the fetcher has ended");
}

bool secrets_refresh(struct secrets *secrets)
{
    struct fetched fetched = {0};
    int received = fetcher_receive(secrets->fetcher, &fetched);
    if (received == 0)
        warn_of_lost_fetcher(secrets);
    if (received <= 0)
        return received < 0;
    autowipe struct buf value = fetched.value;
    if (fetched.index >= secrets->slot_count || !secrets->slots[fetched.index].values)
        return true;
    struct slot *slot = &secrets->slots[fetched.index];
    bool failed = fetched.failed || renew(secrets, slot, bytes_of_buf(&value), &fetched.error) < 0;
    if (failed && !slot->failing) {
        autofree char *reason =
            xasprintf("not renewed, so the last value stays in use: %s", fetched.error.text);
        vault_warn(secrets, slot->name, reason);
    }
    slot->failing = failed;
    return true;
}

int secrets_reload(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    __attribute__((cleanup(entries_free))) struct entries entries = {0};
    if (entries_read(policy, &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        const struct slot *slot = vault_slot(secrets, entry->name);
        if (!slot || !secret_settings_mask_alike(&slot->how, &entry->how)) {
            error_set(err, 0, "secret %s is %s, and secrets are read only at the start",
                      entry->name, slot ? "now masked in another way" : "new");
            return fail_with_fix(err, "start bawn again");
        }
    }
    struct entries old = secrets->entries;
    secrets->entries = entries;
    entries = old;
    return 0;
}

bool secrets_cover(const struct secrets *secrets, const struct host *host, uint16_t port)
{
    for (size_t i = 0; i < secrets->entries.count; i++) {
        const struct entry *entry = &secrets->entries.items[i];
        if (entry_covers(entry, host, port) && vault_slot(secrets, entry->name)->values)
            return true;
    }
    for (size_t i = 0; i < secrets->found_count; i++) {
        if (entry_covers(&secrets->found[i].entry, host, port))
            return true;
    }
    for (struct sign_in *sign_in = secrets->sign_ins; sign_in; sign_in = sign_in_next(sign_in)) {
        if (sign_in_covers(sign_in, host, port))
            return true;
    }
    return false;
}

void secrets_free(struct secrets *secrets)
{
    if (!secrets)
        return;
    for (size_t i = 0; i < secrets->slot_count; i++) {
        free(secrets->slots[i].name);
        free(secrets->slots[i].partly_shown);
        json_decref(secrets->slots[i].how.document);
        values_release(secrets->slots[i].values);
        values_release(secrets->slots[i].previous);
    }
    free(secrets->slots);
    for (size_t i = 0; i < secrets->found_count; i++) {
        entry_free(&secrets->found[i].entry);
        values_release(secrets->found[i].values);
    }
    free(secrets->found);
    sign_ins_free(secrets->sign_ins);
    entries_free(&secrets->entries);
    close_fd(&secrets->fetcher);
    explicit_bzero(secrets->seed, sizeof secrets->seed);
    free(secrets);
}
