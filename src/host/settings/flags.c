/* The rule flags. */
#include "host/settings/formats/formats.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

void settings_request_add(struct settings_request *request, enum key key, const char *value)
{
    array_add(request->flags, request->flag_count, (struct settings_flag){key, value});
}

bool settings_request_is_plain(const struct settings_request *request)
{
    return !request->workspace && !request->flag_count && !request->files.count &&
           !request->tools.count && !request->profiles.count;
}

void settings_request_free(struct settings_request *request)
{
    strv_free(&request->files);
    strv_free(&request->tools);
    strv_free(&request->profiles);
    free(request->flags);
    *request = (struct settings_request){0};
}

/* Says nothing of what was typed, which is often the secret itself. */
static int refuse_secret(struct error *err)
{
    error_set(err, 0, "--secret takes NAME=HOST[,HOST]");
    return fail_with_fix(err, "name the variable that holds the secret and the hosts that may "
                              "receive it, as in --secret GH_TOKEN=api.github.com");
}

/* A token can pass for a host name, but hardly for one with a dot or for a short one. */
static bool is_plausible_host(const char *text)
{
    enum {
        LONGEST_BARE_NAME = 19
    };
    struct host_pattern pattern;
    struct error unused;
    return host_pattern_parse(text, &pattern, &unused) == 0 && pattern.kind != PATTERN_ANY &&
           (strpbrk(text, ".:") || strlen(text) <= LONGEST_BARE_NAME);
}

/* The entry of an earlier --secret for the same variable, whose hosts a later one adds to. */
static json_t *earlier_hosts(const struct policy *policy, const char *name)
{
    for_each_rule (rule, policy, KEY_SECRET_ENV) {
        if (rule->origin.layer == LAYER_FLAG && streq(rule->text, name))
            return json_object_get(rule->detail, "injectHosts");
    }
    return NULL;
}

static int read_secret(const struct source *source, const char *flag, const char *value,
                       struct error *err)
{
    const char *equals = strchr(value, '=');
    autostrv struct strv hosts = {0};
    if (equals)
        strv_split(&hosts, equals + 1, ", ");
    if (hosts.count == 0)
        return refuse_secret(err);
    autofree char *name = xstrndup(value, (size_t)(equals - value));
    json_t *earlier = earlier_hosts(source->loader->policy, name);
    autojson json_t *list = earlier ? json_incref(earlier) : json_array();
    for_each_string (host, &hosts) {
        if (!is_plausible_host(*host))
            return refuse_secret(err);
        if (source_add_host(source, KEY_ALLOW_HOST, flag, *host, NULL, err) < 0)
            return -1;
        json_array_append_new(list, json_string(*host));
    }
    autojson json_t *entry =
        json_pack("{so sO}", "name", json_from_text(name), "injectHosts", list);
    return earlier ? 0 : object_read(source, KEY_SECRET_ENV, flag, entry, err);
}

int flags_read(struct loader *loader, struct error *err)
{
    const struct source source = {loader, LAYER_FLAG, .base = loader->policy->start};
    for (size_t i = 0; i < loader->request->flag_count; i++) {
        const struct settings_flag *flag = &loader->request->flags[i];
        const char *name = key_flag(flag->key) ? key_flag(flag->key) : key_place(flag->key);
        int result = flag->key == KEY_SECRET_ENV
                         ? read_secret(&source, name, flag->value, err)
                         : source_add(&source, flag->key, name, flag->value, NULL, err);
        if (result < 0)
            return -1;
    }
    return 0;
}
