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

void vault_warn(const struct secrets *secrets, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *reason = xvasprintf(format, args);
    va_end(args);
    event_send(secrets->channel, event_failure("secret", name, reason));
}

/* `why` is NULL where the entry asks for silence. */
static int deny(const struct secrets *secrets, const struct entry *entry, const char *why,
                struct error *err)
{
    if (why)
        vault_warn(secrets, entry->name, "withheld, since it cannot be masked: %s", why);
    return entry->key == KEY_SECRET_FILE
               ? provide_hide(secrets->channel, entry->name, err)
               : provide_variable(secrets->channel, entry->name, NULL, err);
}

static int show(const struct secrets *secrets, struct entry *entry, const struct buf *masked,
                struct error *err)
{
    const struct pairs *pairs = &entry->values->pairs;
    bool is_short = false;
    for (size_t i = 0; i < pairs->count; i++)
        is_short |= secret_reveal(pairs->items[i].real).left < SHORTEST_DISTINCT;
    if (is_short)
        vault_warn(secrets, entry->name,
                   "masked, but too short to be recognised in responses or other variables");
    if (entry->key == KEY_SECRET_FILE) {
        autofree char *real = real_path(entry->name);
        return provide_file(secrets->channel, real, bytes_of_buf(masked), err);
    }
    if (entry->how.extract && !entry->how.decodes)
        entry->partly_shown = xstrdup(buf_text(masked));
    return provide_variable(secrets->channel, entry->name, buf_text(masked), err);
}

static int fill(struct secrets *secrets, struct entry *entry, struct cursor text, struct error *err)
{
    struct mint mint = mint_for(secrets->seed, entry->name);
    autowipe struct buf masked = {0};
    autopairs struct pairs pairs = {0};
    const char *on_no_match = entry->how.on_no_match;
    enum mask_result result = mask_text(&entry->how, text, &mint, &masked, &pairs, err);
    if (result == MASK_DONE) {
        entry->values = values_new(&pairs);
        return show(secrets, entry, &masked, err);
    }
    bool chosen = result == MASK_NO_MATCH && on_no_match;
    if (result == MASK_BAD_RULE || (chosen && streq(on_no_match, "error")) ||
        (entry->how.has_source && !chosen))
        return -1;
    return deny(secrets, entry, chosen && streq(on_no_match, "deny") ? NULL : err->text, err);
}

static int fill_from_source(struct secrets *secrets, struct entry *entry, struct error *err)
{
    struct fetched fetched = {0};
    if (fetcher_receive(secrets->fetcher, entry, &fetched) <= 0)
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
    return fill(secrets, entry, text, err);
}

static int fill_from_variable(struct secrets *secrets, const struct policy *policy,
                              struct entry *entry, struct error *err)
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
    return value ? fill(secrets, entry, bytes_of_text(value), err) : 0;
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

static int fill_from_file(struct secrets *secrets, const struct policy *policy, struct entry *entry,
                          struct error *err)
{
    if (stays_hidden(policy, entry)) {
        vault_warn(secrets, entry->name, "not masked, since a read deny hides it");
        return 0;
    }
    autowipe struct buf text = {0};
    if (read_private_file(policy, entry->name, &text, err) == 0)
        return fill(secrets, entry, bytes_of_buf(&text), err);
    return err->code == ENOENT || err->code == ENOTDIR ? 0 : deny(secrets, entry, err->text, err);
}

/* A secret is often exported under a second name too, or inside a URL. */
static int mask_copies(const struct secrets *secrets, const char *name, const char *value,
                       struct error *err)
{
    autoswapper struct swapper swapper = {0};
    for (const struct entry *entry = secrets->entries; entry; entry = entry->next)
        if (entry->key != KEY_AGENT && entry->values && !streq(entry->name, name))
            swapper_add_all(&swapper, &entry->values->swaps[SCRUB]);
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
        if (result == 0 && equals && !entry_find(secrets->entries, name))
            result = mask_copies(secrets, name, equals + 1, err);
        explicit_bzero(*variable, strlen(*variable));
    }
    for (struct entry *entry = secrets->entries; entry; entry = entry->next) {
        if (result == 0 && entry->partly_shown)
            result = mask_copies(secrets, entry->name, entry->partly_shown, err);
        http_replace(&entry->partly_shown, NULL);
    }
    return result;
}

/* Otherwise all that the user sees is the host turning the stand-in down. */
static void warn_if_excluded(const struct secrets *secrets, const struct policy *policy,
                             const struct entry *entry)
{
    for_each_json (pattern, entry->how.hosts) {
        const char *text = json_string_value(pattern);
        struct host host;
        uint16_t port = 0;
        struct error wildcard;
        if (host_parse_with_port(text, strlen(text), &host, &port, &wildcard) == 0 &&
            request_host_is_excluded(policy, &host, port ? port : 443))
            vault_warn(secrets, entry->name,
                       "not injected for %s, which is in network.tlsTerminate.excludeDomains",
                       text);
    }
}

int vault_fill(struct secrets *secrets, const struct policy *policy, struct error *err)
{
    struct entry *entry = secrets->entries;
    for (; entry && entry->key != KEY_AGENT; entry = entry->next) {
        int result = entry->how.has_source ? fill_from_source(secrets, entry, err)
                     : entry->key == KEY_SECRET_FILE
                         ? fill_from_file(secrets, policy, entry, err)
                         : fill_from_variable(secrets, policy, entry, err);
        if (result < 0)
            return fail_within(err, "secret %s", entry->name);
        if (entry->values)
            warn_if_excluded(secrets, policy, entry);
    }
    return entry == secrets->entries ? 0 : mask_other_variables(secrets, policy, err);
}
