#include "host/home/without_secrets.h"

#include "host/home/filters.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/url.h"
#include "lib/documents/document.h"
#include "lib/policy/secret_value.h"
#include "lib/policy/verdict.h"

struct secret_filter {
    struct value_filter base;
    const struct policy *policy;
    int withheld; /* values that were left out or changed */
};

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
    /* Poetry's [pypi-token] and Composer's "github-oauth" name their secrets by a registry alone.
     */
    if (text_match(section, ends_with,
                   TEXTS("token", "tokens", "oauth", "bearer", "passwords", "apikeys")))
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

static document_filter *filter_for(const char *format, const char *text)
{
    struct error unused;
    if (streq_any(format, "ini", "ssh"))
        return filter_lines;
    if (streq(format, "git"))
        return filter_git_config;
    if (streq(format, "json"))
        return filter_json;
    if (streq(format, "toml") && toml_text_check("", text, &unused) < 0)
        return NULL;
    autofree char *function = xasprintf("bawn_filter_%s", format);
    return (document_filter *)document_parser(function, &unused);
}

int without_secrets(const struct policy *policy, const char *format, const char *text, size_t len,
                    struct buf *out)
{
    autobuf struct buf decoded = {0};
    struct error unused;
    if (len > DOCUMENT_MOST_BYTES)
        return -1;
    /* An XML file names its own encoding. */
    if (streq(format, "xml"))
        buf_add(&decoded, text, len);
    else if (document_decode(text, len, &decoded, &unused) < 0)
        return -1;
    if (strspn(buf_text(&decoded), " \t\r\n") == decoded.len)
        return 0;
    if (streq(format, "script"))
        return filter_script(decoded.data, out);
    document_filter *apply = filter_for(format, decoded.data);
    struct secret_filter filter = {{keep_value}, policy, 0};
    autofree char *kept = apply ? apply(decoded.data, decoded.len, &filter.base) : NULL;
    if (!kept)
        return -1;
    buf_add_text(out, kept);
    return filter.withheld;
}
