/* Whether a name and its value are a secret. Variables, the values of dotenv files and tools'
 * settings are all judged here, so that a secret cannot get in by changing its place. */
#pragma once

#include <stdbool.h>

enum value_source {
    /* A variable. A value that only looks random stays: hashes and ids are common there. */
    VALUE_OF_VARIABLE,
    /* A dotenv file is where secrets are kept, so a value that looks random is one. A name that
     * a framework publishes, such as VITE_*, is none unless its value is never public. */
    VALUE_OF_DOTENV,
    /* A tool's setting. The name may be a whole path, as in "//host/:_authToken" or
     * "http.https://host/.extraheader", with dots between the levels of a nested format. */
    VALUE_OF_SETTING,
};

/* `value` is without its quotes. If it is NULL, the name alone is judged, and if the name is "",
 * the value alone. An empty value, true or false, and one that only names a variable, such as
 * ${NPM_TOKEN}, are no secrets. The time taken is linear in the lengths. */
bool is_secret_value(enum value_source source, const char *name, const char *value);

/* Whether a text of any kind holds a token that its maker's prefix and its letters give away. */
bool has_known_token(const char *text);

/* Whether a URL anywhere in the text has a password or a token before its host. */
bool has_url_password(const char *text);
