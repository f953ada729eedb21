#include "gateway/secrets/config_mask.h"

#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/policy/secret_value.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    SHORTEST_KEY = 16,
};

struct search {
    struct secrets *secrets;
    const char *file;
    const char *url;   /* of the server whose entry this is, or NULL */
    const char *hosts; /* of the provider whose entry this is, or NULL */
};

static bool is_web_url(const char *text)
{
    return text && (starts_with(text, "https://") || starts_with(text, "http://"));
}

static void choose_hosts(const struct search *search, const char *name, const char *value,
                         struct entry *entry)
{
    const struct entry *mask = entry_find(search->secrets->entries, name);
    struct error ignored;
    if (search->hosts) {
        autostrv struct strv hosts = {0};
        strv_split(&hosts, search->hosts, " ");
        for_each_string (host, &hosts)
            if (entry_add_host(entry, *host, &ignored) < 0)
                break;
    } else if (mask && mask->key == KEY_SECRET_ENV) {
        for (size_t i = 0; i < mask->host_count; i++)
            (void)array_add(entry->hosts, entry->host_count, mask->hosts[i]);
        /* --secret needs a value. */
        if (mask->layer == LAYER_FLAG)
            (void)setenv(name, value, 0);
    } else if (search->url && (search->secrets->plain_text || starts_with(search->url, "https"))) {
        struct url_parts parts = url_split(search->url);
        autofree char *host = xstrndup(parts.host, parts.host_len);
        if (!strchr(host, '*'))
            (void)!entry_add_host(entry, host, &ignored);
    } else {
        autofree char *by_secret = xasprintf("name its host with --secret %s=HOST, or ", name);
        vault_warn(search->secrets, *name ? name : search->file,
                   "the agent's %s has a stand-in for it, which no host accepts; %sgive the agent "
                   "the real file with --allow-read",
                   search->file, *name && !search->url && !strpbrk(name, "-.: ") ? by_secret : "");
    }
}

/* Adds the stand-in for `value`. */
static void add_masked(const struct search *search, const char *name, const char *value,
                       struct buf *out)
{
    struct secrets *secrets = search->secrets;
    /* Each place keeps its stand-in from run to run. */
    autofree char *label =
        xasprintf("%s\n%s\n%s", search->file, search->url ? search->url : "", name);
    struct mint mint = mint_for(secrets->seed, label);
    autopairs struct pairs pairs = {0};
    for (const struct entry *other = secrets->entries; other; other = other->next)
        mint.blocks += 1000 * streq(other->name, label);
    buf_add_text(out, pairs_mint(&pairs, &mint, bytes_of_text(value)));
    struct entry *entry = entry_add(&secrets->entries, KEY_AGENT, label);
    entry->values = values_new(&pairs);
    choose_hosts(search, name, value, entry);
}

/* The secret parts of a URL, in order. */
struct url_secrets {
    struct cursor *parts;
    size_t count;
    struct buf rest; /* the URL without them, and without its login */
};

static bool add_if_secret(struct url_secrets *found, const char *name, const char *at, size_t len)
{
    autofree char *value = xstrndup(at, len);
    if (!is_secret_value(VALUE_OF_DOTENV, name, value))
        return false;
    (void)array_add(found->parts, found->count, cursor_over(at, len));
    return true;
}

/* A login of one word is a token, except in the schemes where it can only be a user's name. */
static void search_login(struct url_secrets *found, const char *url, const char *login, size_t len)
{
    const char *colon = memchr(login, ':', len);
    size_t user_len = colon ? (size_t)(colon - login) : len;
    bool is_user = colon || text_match(url, starts_with,
                                       TEXTS("ssh:", "git+ssh:", "postgres", "mysql", "mongodb"));
    (void)add_if_secret(found, is_user ? "" : "password", login, user_len);
    if (colon)
        (void)add_if_secret(found, "password", colon + 1, len - user_len - 1);
}

/* Returns false if the text has a secret elsewhere than in a login, a path or a query, as a
 * connection string can. */
static bool search_url(struct url_secrets *found, const char *url)
{
    struct url_parts parts = url_split(url);
    buf_add(&found->rest, url, (size_t)(parts.login - url));
    if (parts.host > parts.login)
        search_login(found, url, parts.login, (size_t)(parts.host - 1 - parts.login));
    else if (has_url_password(url))
        return false;
    const char *query = parts.host + strcspn(parts.host, "?");
    for (const char *at = parts.host, *end; *at; at = end) {
        end = at + 1 + strcspn(at + 1, at < query ? "/?&#" : "&#");
        const char *equals = memchr(at + 1, '=', (size_t)(end - at - 1));
        const char *value = equals ? equals + 1 : at + 1;
        autofree char *name = xstrndup(at + 1, equals ? (size_t)(equals - at - 1) : 0);
        bool is_secret =
            strchr("/?&#", *at) && add_if_secret(found, name, value, (size_t)(end - value));
        buf_add(&found->rest, at, (size_t)((is_secret ? value : end) - at));
    }
    return !is_secret_value(VALUE_OF_VARIABLE, "", buf_text(&found->rest));
}

/* A client must still find its server, so only the secret parts go if they can be told apart. */
static void mask_url(struct search search, const char *name, const char *url, struct buf *out)
{
    struct url_secrets found = {0};
    if (search_url(&found, url)) {
        search.url = is_web_url(url) ? url : NULL;
        for (size_t i = 0; i < found.count; i++) {
            const char *part = (const char *)found.parts[i].at;
            buf_add(out, url, (size_t)(part - url));
            /* Injection encodes it again. */
            autobuf struct buf decoded = {0};
            decode_percent(&decoded, found.parts[i], '+');
            add_masked(&search, name, buf_text(&decoded), out);
            url = part + found.parts[i].left;
        }
        buf_add_text(out, url);
    } else {
        add_masked(&search, name, url, out);
    }
    free(found.parts);
    buf_free(&found.rest);
}

/* Under a secret's name, whatever comes before the URL may be that secret. */
static bool holds_url(const char *name, const char *value)
{
    const char *mark = strstr(value, "://");
    return mark && !strchr(value, ' ') &&
           (value + strspn(value, ALPHANUMERIC "+-.:") > mark ||
            !is_secret_value(VALUE_OF_VARIABLE, name, NULL));
}

/* The value may be an argument such as NAME=VALUE, --name=VALUE or "Name: VALUE". */
static void mask_string(const struct search *search, const char *name, json_t *string)
{
    const char *text = json_string_value(string);
    size_t head = strspn(text, ALPHANUMERIC "_-");
    bool is_pair = !is_secret_value(VALUE_OF_SETTING, name, NULL) && head > 0 &&
                   ((text[head] == '=' && text[head + strspn(text + head, "=")]) ||
                    starts_with(text + head, ": "));
    autofree char *own_name = is_pair ? xstrndup(text, head) : xstrdup(name);
    const char *value = is_pair ? text + head + (text[head] == ':' ? 2 : 1) : text;
    const char *bare = own_name + strspn(own_name, "-");
    bool is_url = holds_url(bare, value);
    if (!is_url && !is_secret_value(VALUE_OF_SETTING, bare, value) &&
        !is_secret_value(VALUE_OF_VARIABLE, bare, value))
        return;
    value += starts_with(value, "Bearer ") ? strlen("Bearer ") : 0;
    autobuf struct buf masked = {0};
    buf_add(&masked, text, (size_t)(value - text));
    if (is_url)
        mask_url(*search, bare, value, &masked);
    else
        add_masked(search, bare, value, &masked);
    (void)json_string_set(string, masked.data);
}

static const char *url_of(json_t *holder)
{
    static const char *const names[] = {"url", "serverUrl", "httpUrl", "base_url", "baseURL"};
    for_each_in (name, names)
        if (is_web_url(json_text(holder, *name)))
            return json_text(holder, *name);
    for_each_json (argument, json_object_get(holder, "args"))
        if (is_web_url(json_string_value(argument)))
            return json_string_value(argument);
    return NULL;
}

/* Whether a member says where a secret comes from: by a variable, as Codex's bearer_token_env_var
 * does, or by a command, as Claude Code's headersHelper does. Users choose the names of objects,
 * such as servers, so those prove nothing. */
static bool names_source(const char *member, const json_t *value)
{
    if (json_is_object(value))
        return streq(member, "env_http_headers");
    return starts_with(member, "env_") || strstr(member, "_env_var") || ends_with(member, "Helper");
}

static void mask_value(struct search search, const char *name, json_t *value)
{
    if (json_is_string(value))
        mask_string(&search, name, value);
    autofree char *url = url_of(value) ? xstrdup(url_of(value)) : NULL;
    search.url = url ? url : search.url;
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *before = i > 0 ? json_string_value(json_array_get(value, i - 1)) : NULL;
        const char *own = json_string_value(json_array_get(value, i));
        bool follows_option =
            before && before[0] == '-' && !strchr(before, '=') && own && own[0] != '-';
        mask_value(search, follows_option ? before : "", json_array_get(value, i));
    }
    const char *member = NULL;
    json_t *inner = NULL;
    json_object_foreach (value, member, inner)
        if (!names_source(member, inner))
            mask_value(search, member, inner);
}

void config_mask(struct secrets *secrets, const char *file, json_t *root, const json_t *places)
{
    for_each_json (place, places) {
        const char *name = json_string_value(place);
        mask_value((struct search){secrets, file, .url = NULL}, name,
                   streq(name, "*") ? root : json_object_get(root, name));
    }
}

static void mask_long_strings(const struct search *search, const char *provider, json_t *value)
{
    autobuf struct buf masked = {0};
    if (json_string_length(value) >= SHORTEST_KEY && !is_web_url(json_string_value(value))) {
        add_masked(search, provider, json_string_value(value), &masked);
        (void)json_string_set(value, masked.data);
    }
    for_each_json (item, value)
        mask_long_strings(search, provider, item);
    for (void *item = json_object_iter(value); item; item = json_object_iter_next(value, item))
        mask_long_strings(search, provider, json_object_iter_value(item));
}

void config_mask_providers(struct secrets *secrets, const char *file, json_t *root,
                           const json_t *providers, const struct strv *masked)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (root, name, value) {
        const char *hosts = json_text(providers, json_text(providers, name) ? name : "*");
        for_each_string (place, masked)
            hosts = starts_with(*place, name) && (*place)[strlen(name)] == '.' ? NULL : hosts;
        if (hosts)
            mask_long_strings(&(struct search){secrets, file, .hosts = hosts}, name, value);
    }
}
