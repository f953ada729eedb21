#include "gateway/secrets/vault.h"

#include "gateway/http/message.h"
#include "gateway/secrets/exposure.h"
#include "gateway/secrets/fetcher.h"
#include "gateway/secrets/mask.h"
#include "gateway/secrets/provide.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/event.h"

struct slot *vault_slot(const struct secrets *secrets, const char *name)
{
    for (size_t i = 0; name && i < secrets->slot_count; i++)
        if (streq(secrets->slots[i].name, name))
            return &secrets->slots[i];
    return NULL;
}

void vault_warn(const struct secrets *secrets, const char *name, const char *reason)
{
    event_send(secrets->channel, event_failure("secret", name, reason));
}

/* `why` is NULL where the entry asks for silence. */
static int deny(const struct secrets *secrets, const struct entry *entry, const char *why,
                struct error *err)
{
    if (why) {
        autofree char *reason = xasprintf("withheld, since it cannot be masked: %s", why);
        vault_warn(secrets, entry->name, reason);
    }
    return entry->key == KEY_SECRET_FILE
               ? provide_hide(secrets->channel, entry->name, err)
               : provide_variable(secrets->channel, entry->name, NULL, err);
}

static int show(const struct secrets *secrets, const struct entry *entry, const struct buf *text,
                struct error *err)
{
    if (entry->key == KEY_SECRET_ENV)
        return provide_variable(secrets->channel, entry->name, buf_text(text), err);
    autofree char *real = real_path(entry->name);
    return provide_file(secrets->channel, real, bytes_of_buf(text), err);
}

static void warn_if_short(const struct secrets *secrets, const struct slot *slot)
{
    for (size_t i = 0; i < slot->values->pairs.count; i++) {
        if (secret_reveal(slot->values->pairs.items[i].real).left < SHORTEST_DISTINCT) {
            vault_warn(secrets, slot->name,
                       "masked, but too short to be recognised in responses or other variables");
            return;
        }
    }
}

static int fill_slot(struct secrets *secrets, const struct entry *entry, struct cursor text,
                     struct error *err)
{
    struct slot *slot = vault_slot(secrets, entry->name);
    struct mint mint = mint_for(secrets->seed, entry->name);
    autowipe struct buf masked = {0};
    autopairs struct pairs pairs = {0};
    const char *on_no_match = entry->how.on_no_match;
    enum mask_result result = mask_text(&entry->how, text, &mint, &masked, &pairs, err);
    if (result == MASK_DONE) {
        slot->values = values_new(&pairs);
        warn_if_short(secrets, slot);
        if (entry->key == KEY_SECRET_ENV && entry->how.extract && !entry->how.decodes)
            slot->partly_shown = xstrdup(buf_text(&masked));
        return show(secrets, entry, &masked, err);
    }
    bool chosen = result == MASK_NO_MATCH && on_no_match;
    if (result == MASK_BAD_RULE || (chosen && streq(on_no_match, "error")) ||
        (entry->how.has_source && !chosen))
        return -1;
    return deny(secrets, entry, chosen && streq(on_no_match, "deny") ? NULL : err->text, err);
}

static int fill_from_source(struct secrets *secrets, const struct entry *entry, struct error *err)
{
    struct fetched fetched = {0};
    if (fetcher_receive(secrets->fetcher, &fetched) <= 0)
        return fail(err, "the fetcher ended before it read the source");
    autowipe struct buf value = fetched.value;
    if (fetched.failed) {
        *err = fetched.error;
        return -1;
    }
    const char *file = entry->how.source_file;
    if (file && provide_hide(secrets->channel, file, err) < 0)
        return -1;
    /* As in a shell's $(...). */
    struct cursor text = bytes_of_buf(&value);
    while (text.left > 0 && (text.at[text.left - 1] == '\n' || text.at[text.left - 1] == '\r'))
        text.left--;
    return fill_slot(secrets, entry, text, err);
}

static int fill_from_variable(struct secrets *secrets, const struct policy *policy,
                              const struct entry *entry, struct error *err)
{
    const char *value = getenv(entry->name);
    size_t len = strlen(entry->name);
    for_each_rule (rule, policy, KEY_SET_ENV)
        if (starts_with(rule->text, entry->name) && rule->text[len] == '=')
            value = rule->text + len + 1;
    /* Settings list every secret that a user may have, but a flag names one that is expected. */
    if (entry->layer == LAYER_FLAG && (!value || !*value)) {
        error_set(err, 0, "the variable is %s", value ? "empty" : "not set");
        return fail_with_fix(err, "export %s, or leave out its --secret", entry->name);
    }
    return value ? fill_slot(secrets, entry, bytes_of_text(value), err) : 0;
}

/* A mask shows the rest of the file, so it may reopen only what a read allow could. */
static bool stays_hidden(const struct policy *policy, const struct entry *entry)
{
    autofree char *real = real_path(entry->name);
    struct verdict verdict = verdict_read(policy, real);
    if (verdict_allows(&verdict) || !verdict.rule || verdict.rule->origin.layer <= LAYER_PROFILE)
        return false;
    enum layer layer = verdict.rule->origin.layer;
    return layer == LAYER_MANAGED || layer > entry->layer ||
           (layer == entry->layer && streq(verdict.rule->real, real));
}

static int fill_from_file(struct secrets *secrets, const struct policy *policy,
                          const struct entry *entry, struct error *err)
{
    if (stays_hidden(policy, entry)) {
        vault_warn(secrets, entry->name, "not masked, since a read deny hides it");
        return 0;
    }
    autowipe struct buf text = {0};
    if (read_private_file(policy, entry->name, &text, err) == 0)
        return fill_slot(secrets, entry, bytes_of_buf(&text), err);
    return err->code == ENOENT || err->code == ENOTDIR ? 0 : deny(secrets, entry, err->text, err);
}

/* A secret is often exported under a second name too, or inside a URL. */
static int mask_copies(const struct secrets *secrets, const char *name, const char *value,
                       struct error *err)
{
    autoswapper struct swapper swapper = {0};
    for (size_t i = 0; i < secrets->slot_count; i++)
        if (secrets->slots[i].values && !streq(secrets->slots[i].name, name))
            values_add_to(secrets->slots[i].values, SCRUB, &swapper);
    autobuf struct buf masked = {0};
    if (!swapper_finds(&swapper, bytes_of_text(value)))
        return 0;
    (void)swapper_whole(&swapper, bytes_of_text(value), &masked);
    return provide_variable(secrets->channel, name, buf_text(&masked), err);
}

static int mask_other_variables(const struct secrets *secrets, const struct policy *policy,
                                struct error *err)
{
    autostrv struct strv passed = {0};
    policy_environment(policy, environ, &passed);
    int result = 0;
    for_each_string (variable, &passed) {
        const char *equals = strchr(*variable, '=');
        autofree char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (result == 0 && equals && !vault_slot(secrets, name))
            result = mask_copies(secrets, name, equals + 1, err);
        explicit_bzero(*variable, strlen(*variable));
    }
    for (size_t i = 0; i < secrets->slot_count; i++) {
        struct slot *slot = &secrets->slots[i];
        if (result == 0 && slot->partly_shown)
            result = mask_copies(secrets, slot->name, slot->partly_shown, err);
        http_replace(&slot->partly_shown, NULL);
    }
    return result;
}

/* Otherwise all that the user sees is the host turning the stand-in down. */
static void warn_if_excluded(const struct secrets *secrets, const struct policy *policy,
                             const struct entry *entry)
{
    const json_t *hosts = entry->how.hosts;
    for (size_t i = 0; json_is_string(json_array_get(hosts, i)); i++) {
        const char *text = json_string_value(json_array_get(hosts, i));
        struct host host;
        uint16_t port = 0;
        struct error wildcard;
        if (host_parse_with_port(text, strlen(text), &host, &port, &wildcard) < 0 ||
            !request_host_is_excluded(policy, &host, port ? port : 443))
            continue;
        autofree char *reason =
            xasprintf("not injected for %s, which is in network.tlsTerminate.excludeDomains", text);
        vault_warn(secrets, entry->name, reason);
    }
}

int vault_fill(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    secrets->slot_count = secrets->entries.count;
    secrets->slots = xcalloc(secrets->slot_count, sizeof *secrets->slots);
    for (size_t i = 0; i < secrets->slot_count; i++) {
        const struct entry *entry = &secrets->entries.items[i];
        secrets->slots[i] = (struct slot){.name = xstrdup(entry->name),
                                          .how = secret_settings_read(entry->how.document)};
    }
    for (size_t i = 0; i < secrets->slot_count; i++) {
        const struct entry *entry = &secrets->entries.items[i];
        int result = entry->how.has_source ? fill_from_source(secrets, entry, err)
                     : entry->key == KEY_SECRET_FILE
                         ? fill_from_file(secrets, policy, entry, err)
                         : fill_from_variable(secrets, policy, entry, err);
        if (result < 0)
            return fail_within(err, "secret %s", entry->name);
        if (secrets->slots[i].values)
            warn_if_excluded(secrets, policy, entry);
    }
    return secrets->slot_count > 0 ? mask_other_variables(secrets, policy, err) : 0;
}
