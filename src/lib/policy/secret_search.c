/* Where the search for secret files looks, and which of its finds are withheld. */
#include "lib/base/text.h"
#include "lib/policy/secret_file.h"
#include "lib/policy/secret_value.h"
#include "lib/policy/verdict.h"

bool secret_file_skips_directory(const char *name)
{
    return streq_any(name, "node_modules", "site-packages", "dist-packages", "__pycache__",
                     "bower_components", ".pnpm-store", ".yarn", ".gradle", ".mypy_cache",
                     "CMakeFiles", ".hg", ".svn", ".jj");
}

static bool holds(const struct buf *content, const char *text)
{
    return memmem(buf_text(content), content->len, text, strlen(text)) != NULL;
}

bool secret_file_has_key(enum secret_file kind, const char *name, const struct buf *content)
{
    if (content->len == 0)
        return false;
    if (holds(content, "PRIVATE KEY") || holds(content, "AGE-SECRET-KEY-"))
        return true;
    if (kind == SECRET_FILE_ACCOUNT)
        return has_known_token(buf_text(content)) || has_url_password(buf_text(content)) ||
               holds(content, "aws_secret_access_key") || holds(content, "client-key-data: ") ||
               holds(content, " token: ") || holds(content, "\"private_key\"") ||
               holds(content, "\"client_secret\"") || holds(content, "\"refresh_token\"") ||
               ends_with(name, "service-account.json") || ends_with(name, "service_account.json");
    /* Rails' master.key and a key in DER have no mark. Certificates and public keys have one. */
    bool named = strcasestr(name, ".key") || strcasestr(name, ".pem") ||
                 (starts_with(name, "id_") && !strchr(name, '.'));
    return named && !holds(content, "-----BEGIN ");
}

bool secret_files_is_rule(const struct rule *rule)
{
    return rule->origin.layer == LAYER_DEFAULT && streq(rule->origin.key, SECRET_FILE_RULE);
}

bool secret_files_governs(const struct policy *policy, const char *real)
{
    for_each_rule (mask, policy, KEY_SECRET_FILE) {
        if (streq(mask->text, real) || (mask->real && streq(mask->real, real)))
            return false;
    }
    for_each_rule (deny, policy, KEY_DENY_READ) {
        if (!secret_files_is_rule(deny) && read_deny_holds(policy, deny, real))
            return false;
    }
    const struct rule own = {
        KEY_DENY_READ, {LAYER_DEFAULT, NULL, SECRET_FILE_RULE}, (char *)real, .real = (char *)real};
    return read_deny_holds(policy, &own, real);
}
