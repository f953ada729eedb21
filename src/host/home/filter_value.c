#include "host/home/filter_value.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/policy/secret_value.h"
#include "lib/policy/verdict.h"

static const char name_letters[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

static bool reaches_command(const struct policy *policy, const char *name)
{
    if (!policy)
        return true;
    struct verdict verdict = verdict_env(policy, name, getenv(name));
    return verdict_allows(&verdict) || verdict.rule->key == KEY_SECRET_ENV;
}

/* Sets `literal` to the value less each ${NAME}. Returns false if one will not be set inside. */
static bool strip_references(const struct policy *policy, const char *value, struct buf *literal)
{
    for (const char *open, *close; (open = strstr(value, "${")) && (close = strchr(open, '}'));
         value = close + 1) {
        const char *start = open + strlen(starts_with(open, "${env.") ? "${env." : "${");
        autofree char *name = xstrndup(start, strspn(start, name_letters));
        const char *rest = start + strlen(name);
        const char *fallback = starts_with(rest, ":-") ? rest + 2 : *rest == '-' ? rest + 1 : close;
        if (fallback == close && !reaches_command(policy, name))
            return false;
        buf_add(literal, value, (size_t)(open - value));
        buf_add(literal, fallback, (size_t)(close - fallback));
    }
    buf_add_text(literal, value);
    return true;
}

/* Poetry's [pypi-token] and Composer's "github-oauth" name their secrets by a registry alone. */
static bool holds_only_secrets(const char *section)
{
    static const char *const endings[] = {"token",  "tokens",    "oauth",
                                          "bearer", "passwords", "apikeys"};
    for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
        if (ends_with(section, endings[i]))
            return true;
    }
    return false;
}

static bool is_harmless(const struct policy *policy, const char *name, const char *value)
{
    autobuf struct buf literal = {0};
    return strip_references(policy, value, &literal) &&
           (literal.len == 0 || !is_secret_value(VALUE_OF_SETTING, name, literal.data));
}

/* Takes the user and password out of each URL. With `and_path`, its path goes too. */
static char *without_credentials(const char *value, bool and_path)
{
    autobuf struct buf out = {0};
    while (strstr(value, "://")) {
        struct url_parts url = url_split(value);
        buf_add(&out, value, (size_t)(url.login - value));
        value = url.host;
        if (and_path) {
            buf_printf(&out, "%.*s/withheld-by-bawn/", (int)url.host_len, value);
            value += strcspn(value, ", \t\n\"'");
        }
    }
    buf_add_text(&out, value);
    return xstrdup(buf_text(&out));
}

/* Of a list of options, such as a JVM's, only those with a secret go. NULL for any other value. */
static char *harmless_options(const struct policy *policy, const char *name, const char *value)
{
    autostrv struct strv options = {0};
    autobuf struct buf kept = {0};
    strv_split(&options, value, " ");
    for_each_string (option, &options) {
        if (**option != '-' || strpbrk(*option, "\"'\\"))
            return NULL;
        if (is_harmless(policy, name, *option))
            buf_printf(&kept, "%s%s", kept.len ? " " : "", *option);
    }
    return kept.len > 0 && is_harmless(policy, name, kept.data) ? buf_take(&kept) : NULL;
}

static char *keep_value(struct value_filter *base, const char *section, const char *name,
                        const char *value)
{
    struct secret_filter *filter = (struct secret_filter *)base;
    if (holds_only_secrets(section))
        name = "token";
    if (is_harmless(filter->policy, name, value))
        return xstrdup(value);
    filter->withheld++;
    /* A registry that is left out gives way to the public one, where anyone can take the names of
     * the user's private packages. One that cannot be used only fails. */
    for (int and_path = 0; and_path <= 1 && strstr(value, "://"); and_path++) {
        autofree char *rest = without_credentials(value, and_path);
        if (is_harmless(filter->policy, name, rest))
            return steal(rest);
    }
    return harmless_options(filter->policy, name, value);
}

struct secret_filter secret_filter_new(const struct policy *policy)
{
    return (struct secret_filter){{keep_value}, policy, 0};
}
