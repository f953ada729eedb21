#include "lib/policy/secret_file.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

/* The first pattern that matches the name in small letters decides. */
static const struct {
    const char *pattern;
    enum secret_file kind;
} kinds[] = {
    {".envrc*", SECRET_FILE_SCRIPT},
    {".env", SECRET_FILE_DOTENV},
    {".env[!a-z]*", SECRET_FILE_DOTENV},
    {".dev.vars*", SECRET_FILE_DOTENV},
    {".env*", SECRET_FILE_VARIABLES},
    {"*.env", SECRET_FILE_VARIABLES},
    {"*.env.local", SECRET_FILE_VARIABLES},
    {"*.env.prod", SECRET_FILE_VARIABLES},
    {"*.env.production", SECRET_FILE_VARIABLES},
    {"*.env.staging", SECRET_FILE_VARIABLES},
    {"*.env.dev", SECRET_FILE_VARIABLES},
    {"*.env.development", SECRET_FILE_VARIABLES},
    {"*.env.test", SECRET_FILE_VARIABLES},
    {"env.local", SECRET_FILE_VARIABLES},
    {".secrets", SECRET_FILE_VARIABLES},
    {".vault-token", SECRET_FILE_WHOLE},
    {".sentryclirc", SECRET_FILE_NPMRC},
    {".yarnrc", SECRET_FILE_NPMRC},
    {"bunfig.toml", SECRET_FILE_TFVARS},
    {"credentials.toml", SECRET_FILE_ACCOUNT},
    {"gradle.properties", SECRET_FILE_VARIABLES},
    {"*mise.local.toml", SECRET_FILE_TFVARS},
    {"token*.json", SECRET_FILE_ACCOUNT},
    {"auth.json", SECRET_FILE_AGENT},
    {"local.settings.json", SECRET_FILE_AGENT},
    {"*.tfvars.json", SECRET_FILE_AGENT},
    {"*.tfvars", SECRET_FILE_TFVARS},
    {".mcp.json", SECRET_FILE_AGENT},
    {"mcp.json", SECRET_FILE_AGENT},
    {"settings.local.json", SECRET_FILE_AGENT},
    {"secrets.toml", SECRET_FILE_WHOLE},
    {"secrets.y*ml", SECRET_FILE_WHOLE},
    {".git-credentials", SECRET_FILE_WHOLE},
    {"*credentials", SECRET_FILE_ACCOUNT},
    {"*kubeconfig*", SECRET_FILE_ACCOUNT},
    {".flaskenv", SECRET_FILE_VARIABLES},
    {".npmrc", SECRET_FILE_NPMRC},
    {".yarnrc.yml", SECRET_FILE_YARNRC},
    {"*.tfstate", SECRET_FILE_WHOLE},
    {"*.tfstate.*[0-9]", SECRET_FILE_WHOLE},
    {"debug.keystore", SECRET_FILE_NONE}, /* Android's, whose password is public */
    {"*trust*.jks", SECRET_FILE_NONE},
    {"*trust*.p12", SECRET_FILE_NONE},
    {"*.keystore", SECRET_FILE_WHOLE},
    {"*.jks", SECRET_FILE_WHOLE},
    {"*.p12", SECRET_FILE_WHOLE},
    {"*.pfx", SECRET_FILE_WHOLE},
    {"*.ppk", SECRET_FILE_WHOLE},
    {".netrc", SECRET_FILE_WHOLE},
    {".pgpass", SECRET_FILE_WHOLE},
    {".pypirc", SECRET_FILE_WHOLE},
    {"*.pub", SECRET_FILE_NONE},
    {"id_[rd]sa*", SECRET_FILE_KEY},
    {"id_ecdsa*", SECRET_FILE_KEY},
    {"id_ed25519*", SECRET_FILE_KEY},
    {"*_rsa", SECRET_FILE_KEY},
    {"*_ed25519", SECRET_FILE_KEY},
    {"*[-_]key", SECRET_FILE_KEY},
    {"*.key", SECRET_FILE_KEY},
    {"*.pem", SECRET_FILE_KEY},
    {"*.p8", SECRET_FILE_KEY},
    {"*priv*.asc", SECRET_FILE_KEY},
    {"*secret*.asc", SECRET_FILE_KEY},
    {"*account*.json", SECRET_FILE_ACCOUNT},
    {"*credential*.json", SECRET_FILE_ACCOUNT},
    {"*secret*.json", SECRET_FILE_ACCOUNT},
    {"*key*.json", SECRET_FILE_ACCOUNT},
    {"*firebase*.json", SECRET_FILE_ACCOUNT},
    {"*google*.json", SECRET_FILE_ACCOUNT},
    {"*gc[ps]*.json", SECRET_FILE_ACCOUNT},
    {"*gcloud*.json", SECRET_FILE_ACCOUNT},
    {"sa.json", SECRET_FILE_ACCOUNT},
    {"*[-_.]sa.json", SECRET_FILE_ACCOUNT},
    {"*-" HEX4 HEX4 HEX4 ".json", SECRET_FILE_ACCOUNT}, /* as Google's console names a key */
};

bool secret_file_is_example(const char *name)
{
    if (ends_with(name, ".local"))
        return false;
    autostrv struct strv words = {0};
    /* In .env.sample-shop the word is part of a name. In .env-sample it is not. */
    strv_split(&words, name, starts_with(name, ".env.") ? ".~#" : ".-_~#");
    for_each_string (word, &words) {
        if (streq_any(*word, "example", "sample", "template", "dist", "defaults", "schema", "tpl",
                      "tmpl"))
            return true;
    }
    return false;
}

/* Every name in a workspace and every write comes here, and nearly all leave at this test. */
static bool may_match(const char *name)
{
    static const char *const parts[] = {
        ".env",        "key",        ".json", ".tfstate", ".pem",  "id_",     "_rsa",    "_ed2",
        ".jks",        ".p12",       ".pfx",  ".ppk",     ".p8",   ".asc",    ".tfvars", "secrets.",
        "credentials", "kubeconfig", "env.",  "bunfig",   "mise.", "gradle.p"};
    for_each_in (part, parts) {
        if (strstr(name, *part))
            return true;
    }
    return name[0] == '.' || name[0] == '#';
}

/* Takes off one of the marks that editors and people add to the name of a copy. NULL if it has
 * none. */
static char *original_of(char *name)
{
    static const char *const endings[] = {
        ".un~",    "~",     "#",    ".bak", ".backup", ".old",      ".orig",        ".save",
        ".new",    ".tmp",  ".swp", ".swo", ".swn",    ".kate-swp", "___jb_tmp___", "___jb_old___",
        " (copy)", " copy", NULL};
    const char *ending = text_match(name, ends_with, endings);
    if (!ending)
        return NULL;
    name[strlen(name) - strlen(ending)] = '\0';
    /* Emacs writes #NAME#, and vim ..env.un~ for .env. */
    return name + (name[0] == '#' || (name[0] == '.' && name[1] == '.'));
}

/* For a file whose own name says nothing. */
static const struct {
    const char *directory;
    int levels;
    enum secret_file kind;
} directories[] = {{"/.envs/", 2, SECRET_FILE_VARIABLES}, {"/.secrets/", 1, SECRET_FILE_WHOLE}};

static enum secret_file kind_by_directory(const char *path, const char *name)
{
    if (ends_with(path, "/.bundle/config"))
        return SECRET_FILE_YARNRC;
    for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
        const char *rest = strstr(path, directories[i].directory);
        int levels = -1;
        for (; rest && *rest; rest++)
            levels += *rest == '/';
        if (rest && levels <= directories[i].levels && !starts_with(name, ".git") &&
            !secret_file_is_example(name))
            return directories[i].kind;
    }
    return SECRET_FILE_NONE;
}

uint64_t secret_file_names_digest(void)
{
    uint64_t digest = text_digest(0, BAWN_VERSION);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        digest = text_digest(digest, kinds[i].pattern);
    for (size_t i = 0; i < ARRAY_LEN(directories); i++)
        digest = text_digest(digest, directories[i].directory);
    return digest;
}

enum secret_file secret_file_kind(const char *path)
{
    const char *name = path_name(path);
    char folded[NAME_MAX + 1];
    size_t len = 0;
    for (; name[len] && len < NAME_MAX; len++)
        folded[len] = (char)tolower((unsigned char)name[len]);
    folded[len] = '\0';
    for (char *next = may_match(folded) ? folded : NULL; next; next = original_of(next)) {
        /* A copy's first dot may be the editor's, as in .NAME.swp. */
        bool is_hidden_copy = next[0] == '.' && strlen(next) < len;
        for_each_in (row, kinds) {
            if (fnmatch(row->pattern, next, 0) == 0 ||
                (is_hidden_copy && fnmatch(row->pattern, next + 1, 0) == 0))
                return secret_file_is_example(next) ? SECRET_FILE_NONE : row->kind;
        }
    }
    return kind_by_directory(path, name);
}

bool secret_files_are_sought_at(const struct policy *policy, const char *path)
{
    return (policy->workspace && path_within(path, policy->workspace)) ||
           (policy->shared_git && path_within(path, policy->shared_git));
}

bool is_named_as_git_directory(const struct policy *policy, const char *path)
{
    const char *shared = policy->shared_git ? path_below(path, policy->shared_git) : NULL;
    return ends_with(path, ".git") || strstr(path, ".git/modules/") ||
           strstr(path, ".git/worktrees/") ||
           (shared &&
            (!*shared || starts_with(shared, "modules/") || starts_with(shared, "worktrees/")));
}

bool secret_file_may_back_up_config(const struct policy *policy, const char *path)
{
    const char *name = path_name(path);
    autofree char *directory =
        starts_with(name, "config") && !ends_with(name, ".lock") ? path_parent(path) : NULL;
    return directory && is_named_as_git_directory(policy, directory);
}

bool secret_file_is_git_config(const struct policy *policy, const char *path)
{
    return streq_any(path_name(path), "config", "config.worktree") &&
           secret_file_may_back_up_config(policy, path);
}

const char *secret_file_note(const char *copy)
{
    static const char member[] = "{\"$comment\": \"";
    copy += starts_with(copy, member) ? strlen(member) : 0;
    return starts_with(copy, COPY_MARK) ? copy : NULL;
}
