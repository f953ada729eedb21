#include "lib/policy/secret_value.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <strings.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyz" CAPITALS DIGITS

/* A part of a string. */
struct span {
    const char *at;
    size_t len;
};

static struct span whole(const char *text)
{
    return (struct span){text, strlen(text)};
}

/* Lists are words with a space after each. Case is ignored. */
static bool matches(struct span word, const char *list, bool by_ending)
{
    for (size_t len; (len = strcspn(list, " ")) > 0; list += len + 1) {
        if ((by_ending ? word.len >= len : word.len == len) &&
            strncasecmp(word.at + word.len - len, list, len) == 0)
            return true;
    }
    return false;
}

static bool is_one_of(struct span word, const char *list)
{
    return matches(word, list, false);
}

/* The length of the first word of the list that the text starts with, or 0. */
static size_t prefix_length(const char *text, const char *list)
{
    for (size_t len; (len = strcspn(list, " ")) > 0; list += len + 1) {
        if (*text == *list && strncmp(text, list, len) == 0)
            return len;
    }
    return 0;
}

/* Names */

enum hint {
    HINT_NONE,
    HINT_WEAK, /* such as "key", which also names harmless things */
    HINT_STRONG,
};

struct name_hints {
    enum hint any;
    enum hint last; /* of the last word, which says what the value is */
    struct span last_word;
};

static enum hint word_hint(struct span word)
{
    if (is_one_of(word, "askpass bypass compass multipass overpass renderpass oldpwd tiktoken "))
        return HINT_NONE;
    if (matches(word, "password passwords passwd passphrase secret secrets token apikey ", true) ||
        matches(word, "pass pwd credentials extraheader ", true) ||
        is_one_of(word, "pw psk passcode authorization mnemonic webhook ident "))
        return HINT_STRONG;
    if (matches(word, "accesskey secretkey privatekey privkey authkey masterkey appkey ", true) ||
        is_one_of(word, "key keys tokens auth oauth credential creds pat jwt dsn cookie cookies "
                        "bearer salt pepper sig signature "))
        return HINT_WEAK;
    return HINT_NONE;
}

/* Takes the next word of snake_case, kebab-case or camelCase. Digits part words too. */
static bool next_word(struct span *rest, struct span *word)
{
    const unsigned char *at = (const unsigned char *)rest->at;
    size_t start = 0;
    while (start < rest->len && !isalpha(at[start]))
        start++;
    size_t end = start;
    while (end < rest->len && isalpha(at[end]) &&
           !(end > start && isupper(at[end]) && islower(at[end - 1])))
        end++;
    *word = (struct span){rest->at + start, end - start};
    *rest = (struct span){rest->at + end, rest->len - end};
    return word->len > 0;
}

static struct name_hints read_name(struct span name)
{
    struct name_hints hints = {.last_word = {"", 0}};
    for (struct span word; next_word(&name, &word); hints.last_word = word) {
        hints.last = word_hint(word);
        if ((is_one_of(hints.last_word, "public pub publishable host cache sort ") &&
             is_one_of(word, "key keys ")) ||
            (is_one_of(hints.last_word, "ask ") && is_one_of(word, "pass ")))
            hints.last = HINT_NONE;
        if (hints.last > hints.any)
            hints.any = hints.last;
    }
    return hints;
}

/* Values */

static bool is_switch(struct span value)
{
    return value.len == 0 || is_one_of(value, "true false yes no on off none null ");
}

/* $NAME or ${NAME}, also with an empty default as in ${NAME:-} and ${NAME?}. */
static bool is_reference(struct span value)
{
    if (value.len < 2 || value.at[0] != '$')
        return false;
    if (value.at[1] != '{')
        return !isdigit((unsigned char)value.at[1]) &&
               1 + strspn(value.at + 1, CAPITALS DIGITS "_") >= value.len;
    size_t end = 2 + strspn(value.at + 2, ALPHANUMERIC "_.");
    end += strspn(value.at + end, ":-?");
    return end + 1 == value.len && value.at[end] == '}';
}

static int character_class(unsigned char byte)
{
    if (isalnum(byte))
        return isdigit(byte) ? '0' : isupper(byte) ? 'A' : 'a';
    return strchr("!#$%^*~", byte) ? '!' : 0;
}

/* Words and numbers seldom change between small letters, capitals, digits and signs. Generated
 * text does so at nearly every other character, or goes on for long without a break. */
static bool looks_random(struct span text)
{
    enum {
        WINDOW_MASK = (1 << 11) - 1,
        CHANGES_IN_WINDOW = 5,
        SHORTEST = 8,
        LONG_HEX = 16,
        LONG_RUN = 24,
    };
    unsigned changes = 0;
    size_t run = 0;
    size_t hex = 0;
    int before = 0;
    for (size_t i = 0; i < text.len && text.len >= SHORTEST; i++) {
        unsigned char byte = (unsigned char)text.at[i];
        int class = character_class(byte);
        bool changed = class && before && class != before && !(before == 'A' && class == 'a');
        changes = (changes << 1 | changed) & WINDOW_MASK;
        run = isalnum(byte) ? run + 1 : 0;
        hex = isxdigit(byte) ? hex + 1 : 0;
        if (__builtin_popcount(changes) >= CHANGES_IN_WINDOW || run >= LONG_RUN || hex >= LONG_HEX)
            return true;
        before = class;
    }
    return false;
}

/* Base64 can start with a slash too. */
static bool is_path(struct span value)
{
    return prefix_length(value.at, "~/ ./ ../ ") || (value.at[0] == '/' && !looks_random(value));
}

/* What a value shows by itself. */
enum shape {
    SHAPE_PLAIN,
    SHAPE_MAY_BE_PUBLIC, /* a credential of a kind that web pages also carry */
    SHAPE_SECRET,
};

static const char token_prefixes[] =
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- sk-ant- sk-proj- sk-or- "
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_ xoxb- xoxp- xoxa- xoxs- xapp- pypi-AgE dckr_pat_ "
    "dop_v1_ shpat_ sb_secret_ GOCSPX- ya29. hvs. AGE-SECRET-KEY- squ_ sqp_ sqa_ ";

/* `word` is a run of the characters that tokens are made of. */
static enum shape token_shape(struct span word)
{
    enum {
        SHORTEST_REST = 8,
        UNBROKEN_REST = 16,
    };
    size_t len = prefix_length(word.at, token_prefixes);
    if (len)
        return word.len >= len + SHORTEST_REST ? SHAPE_SECRET : SHAPE_PLAIN;
    /* Ordinary words start in these ways too. */
    size_t public_len = prefix_length(word.at, "AIza eyJhb eyJ0e eyJra ");
    len = public_len ? public_len : prefix_length(word.at, "sk- AKIA ASIA hf_ npm_ gsk_ xai- SG. ");
    if (!len || word.len < len + UNBROKEN_REST ||
        (strspn(word.at + len, ALPHANUMERIC) < UNBROKEN_REST && !looks_random(word)))
        return SHAPE_PLAIN;
    return public_len ? SHAPE_MAY_BE_PUBLIC : SHAPE_SECRET;
}

bool has_known_token(const char *text)
{
    enum {
        SHORTEST = 24
    };
    for (struct span word = {text, 0}; *word.at; word.at += word.len ? word.len : 1) {
        word.len = strspn(word.at, ALPHANUMERIC "_-.");
        if (word.len >= SHORTEST && token_shape(word) == SHAPE_SECRET && looks_random(word))
            return true;
    }
    return false;
}

/* `at` is where a URL's authority starts. */
static enum shape authority_shape(const char *at)
{
    size_t len = strcspn(at, "/ \n");
    const char *sign = memrchr(at, '@', len);
    const char *colon = memchr(at, ':', sign ? (size_t)(sign - at) : len);
    if (!sign) {
        /* What follows the colon is no port, so it is a password with a slash in it. */
        bool is_port = !colon || *at == '[' || colon[1] == '$' ||
                       !isalnum((unsigned char)colon[1 + strspn(colon + 1, DIGITS)]);
        return !is_port && at[strcspn(at + len, "@: \n") + len] == '@' ? SHAPE_SECRET : SHAPE_PLAIN;
    }
    struct span user = {at, (size_t)((colon ? colon : sign) - at)};
    struct span password = {colon ? colon + 1 : sign, colon ? (size_t)(sign - colon - 1) : 0};
    if ((password.len > 0 && !is_reference(password)) || prefix_length(at, token_prefixes))
        return SHAPE_SECRET;
    return !is_reference(user) && looks_random(user) ? SHAPE_MAY_BE_PUBLIC : SHAPE_PLAIN;
}

/* Whether `word` starts a pair within a value, as in a query, a connection string, JSON, a header
 * or a list of options, whose second half is a secret. */
static bool starts_secret_pair(struct span word)
{
    enum {
        SHORTEST_KEY = 8,
        ENOUGH = 64,
    };
    const char *at = word.at + word.len;
    bool quoted = *at == '"' || *at == '\'';
    at += quoted;
    at += strspn(at, " ");
    bool is_header = memchr(word.at, '-', word.len) || is_one_of(word, "authorization cookie ");
    if (starts_with(at, ":-") && at[2] != '}')
        at += 2;
    else if (*at == '=' || (*at == ':' && (quoted || (is_header && at[1] != '/'))))
        at++;
    else if (!is_one_of(word, "--password --token --api-key bearer ") || at[-1] != ' ')
        return false;
    at += strspn(at, " \"'");
    struct span value = {at, 0};
    while (value.len < ENOUGH && at[value.len] && !strchr("&;,\"'\n", at[value.len]) &&
           (at[value.len] != ' ' || is_header))
        value.len++;
    /* ODBC quotes a password in braces. */
    bool is_literal =
        (*at == '{' && isalnum((unsigned char)at[1]) && at[-1] == '=' &&
         isupper((unsigned char)*word.at)) ||
        (*at == '$' && islower((unsigned char)at[1]) && strcspn(at, DIGITS) < value.len);
    if (is_switch(value) || (strchr("$-{[", *at) && !is_literal) || is_path(value))
        return false;
    enum hint hint = read_name(word).last;
    return hint == HINT_STRONG || (hint == HINT_WEAK && value.len >= SHORTEST_KEY);
}

/* A database's URL has no @ but after its login, whatever the password holds. */
static bool is_database_login(const char *value)
{
    const char *rest = strstr(value, "://");
    const char *colon = rest ? strchr(rest + 3, ':') : NULL;
    const char *sign = colon ? colon + strcspn(colon, "@? \n") : NULL;
    return sign && *sign == '@' && memchr(colon, '/', (size_t)(sign - colon)) && colon[1] != '$' &&
           !memchr(rest, '@', (size_t)(colon - rest)) &&
           prefix_length(value, "postgres mysql mariadb mongodb redis amqp mssql sqlserver smtp ");
}

bool has_url_password(const char *text)
{
    for (; (text = strstr(text, "://")); text += strlen("://")) {
        if (authority_shape(text + strlen("://")) == SHAPE_SECRET)
            return true;
    }
    return false;
}

static bool is_command_with_login(const char *value)
{
    const char *user = strstr(value, "curl ") ? strstr(value, " -u ") : NULL;
    const char *colon = user ? user + 4 + strcspn(user + 4, ": ") : NULL;
    const char *password = strstr(value, "mysql") ? strstr(value, " -p") : NULL;
    return (colon && *colon == ':' && !strchr("$ ", colon[1])) ||
           (password && !strchr("$ ", password[3]) && !isdigit((unsigned char)password[3]));
}

static enum shape value_shape(const char *value)
{
    static const char *const marks[] = {
        "PRIVATE KEY-----",          "PRIVATE KEY BLOCK-----",
        "PuTTY-User-Key-File-",      "hooks.slack.com/services/",
        "discord.com/api/webhooks/", "sshpass -p",
        "anaconda.org/t/",           "anaconda.com/t/",
        "anaconda.cloud/t/",         "prefix.dev/t/",
    };
    static const char word_characters[] = ALPHANUMERIC "_-.";
    for_each_in (mark, marks) {
        if (strstr(value, *mark))
            return SHAPE_SECRET;
    }
    if (is_database_login(value) || is_command_with_login(value))
        return SHAPE_SECRET;
    /* Oracle's driver takes user/password@host. */
    const char *oracle = strstr(value, "jdbc:oracle:");
    if (oracle && oracle[strcspn(oracle, "/@")] == '/' && strchr(oracle, '@'))
        return SHAPE_SECRET;
    /* Go's MySQL driver takes user:password@tcp(host). */
    enum shape shape = strstr(value, "@tcp(") ? authority_shape(value) : SHAPE_PLAIN;
    for (const char *at = value; *at && shape != SHAPE_SECRET;) {
        struct span word = {at, 0};
        while (at[word.len] && strchr(word_characters, at[word.len]))
            word.len++;
        enum shape found = SHAPE_PLAIN;
        if (word.len == 0)
            found = starts_with(at, "://") ? authority_shape(at + 3) : SHAPE_PLAIN;
        else if (at == value || at[-1] != '*') /* LS_COLORS has pairs such as *.key=01. */
            found = starts_secret_pair(word) ? SHAPE_SECRET : token_shape(word);
        shape = found > shape ? found : shape;
        at += word.len ? word.len : 1;
    }
    return shape;
}

/* Hosting services make up host names, which are no secrets. */
static struct span without_host(const char *value)
{
    size_t scheme = strspn(value, ALPHANUMERIC "+:");
    if (scheme > 0 && starts_with(value + scheme - 1, "://"))
        value += scheme + 2 + strcspn(value + scheme + 2, "/?#, ");
    return whole(value);
}

/* Both together */

static bool is_published(const char *name)
{
    return prefix_length(name, "VITE_ NEXT_PUBLIC_ NUXT_PUBLIC_ EXPO_PUBLIC_ PUBLIC_ REACT_APP_ "
                               "VUE_APP_ GATSBY_ STORYBOOK_ ") > 0;
}

/* Bundler keeps a server's login under the server's name, with "__" for each dot. */
static bool is_bundler_login(const char *name)
{
    return starts_with(name, "BUNDLE_") && strstr(name, "__") &&
           !prefix_length(name + strlen("BUNDLE_"),
                          "BUILD__ MIRROR__ LOCAL__ GEM__ PATH__ GITHUB__HTTPS ");
}

/* Variables whose names do not say what they hold. direnv and mise keep a packed copy of every
 * variable that they have set. */
static bool is_known_secret(const char *name)
{
    return is_one_of(whole(name), "BW_SESSION DIRENV_DIFF __MISE_DIFF __MISE_SESSION ") ||
           is_bundler_login(name) || starts_with(name, "OP_SESSION_") ||
           strcasestr(name, "ACCESS_KEY_ID") || strcasestr(name, "CONNECTION_STRING") ||
           strcasestr(name, "WEBHOOK_URL") || strcasestr(name, "SEED_PHRASE") ||
           strcasestr(name, "RECOVERY_PHRASE") ||
           (strstr(name, "_OTLP_") && ends_with(name, "HEADERS"));
}

/* Last words that make a name one of something about a secret, as in TOKEN_FILE. */
static bool describes(struct span word)
{
    return is_one_of(word, "file path dir directory home sock socket url uri endpoint host port "
                           "domain name user username id type method mode helper provider "
                           "providers process command cmd store backend authentication algorithm "
                           "issuer audience region prefix ttl timeout expiry expires in lifetime "
                           "seconds minutes days length size limit count rounds enabled version ");
}

static bool is_secret_by_name(enum value_source source, const char *name, const char *text)
{
    struct span value = whole(text);
    struct span own = whole(name);
    /* The levels above a setting may be hosts or sections, as in credential.helper. */
    for (const char *at = name; source == VALUE_OF_SETTING && *at; at++) {
        if (strchr(".:/", *at) && at[1] && !streq(at, ".value"))
            own = whole(at + 1);
    }
    if (own.len > strlen(".value") && ends_with(own.at, ".value")) /* as in Cargo's [env] */
        own.len -= strlen(".value");
    struct name_hints hints = read_name(own);
    bool is_number = text[strspn(text, DIGITS)] == '\0';
    if (is_one_of(hints.last_word, "proxy url uri ") && !strstr(text, "://") &&
        !starts_with(text, "mailto:") && authority_shape(text) == SHAPE_SECRET)
        return true;
    /* A password may start with a slash too. PWD may also mean a directory, if it is a deep one. */
    bool may_be_path = !strcasestr(own.at, "PASS") &&
                       !(is_one_of(hints.last_word, "pwd pw ") && strrchr(text, '/') == text);
    if (streq(name, "PWD") || starts_with(name, "GIT_CONFIG_KEY_") ||
        (is_path(value) && may_be_path) || (is_number && strcasestr(name, "TOKENS")))
        return false;
    /* A pin of a chip has fewer digits. */
    if (is_number && value.len >= 4 && is_one_of(hints.last_word, "pin "))
        return true;
    /* git's user.signingKey names a key. */
    if (hints.last != HINT_NONE)
        return strcasecmp(name, "user.signingKey") != 0;
    if (describes(hints.last_word)) /* Vault's SECRET_ID is a secret. */
        return hints.any == HINT_STRONG && is_one_of(hints.last_word, "id ") && looks_random(value);
    if (source == VALUE_OF_SETTING)
        return (hints.any == HINT_STRONG && !is_number) ||
               (read_name(whole(name)).any != HINT_NONE && looks_random(without_host(text)));
    /* A word such as AUTH at the start is the name of a product or a feature. */
    return hints.any == HINT_STRONG ||
           (hints.any == HINT_WEAK && (value.len >= 16 || looks_random(value)));
}

bool is_secret_value(enum value_source source, const char *name, const char *value)
{
    if (!value)
        return is_known_secret(name) || is_secret_by_name(source, name, "a value of some length");
    if (is_switch(whole(value)) || is_reference(whole(value)))
        return false;
    enum shape shape = value_shape(value);
    if (source == VALUE_OF_DOTENV && is_published(name))
        return shape == SHAPE_SECRET;
    if (shape != SHAPE_PLAIN || is_known_secret(name) || is_secret_by_name(source, name, value))
        return true;
    if (source != VALUE_OF_DOTENV)
        return false;
    struct span last = read_name(whole(name)).last_word;
    bool identifies =
        is_one_of(last, "id sha commit revision version host hostname domain sock ") &&
        !strcasestr(name, "SESSION") && !strcasestr(name, "SECRET");
    return !identifies && looks_random(without_host(value));
}
