#include "host/run/git_credentials.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/job.h"

#include <ctype.h>

static void add_setting(struct strv *environment, const char *key, const char *value)
{
    uint64_t count = 0;
    const char *counted = environment_value(environment, "GIT_CONFIG_COUNT");
    if (counted && *counted && !parse_uint(counted, INT32_MAX, &count))
        return;
    autostrv struct strv changes = {0};
    strv_add_owned(&changes, xasprintf("GIT_CONFIG_KEY_%ju=%s", (uintmax_t)count, key));
    strv_add_owned(&changes, xasprintf("GIT_CONFIG_VALUE_%ju=%s", (uintmax_t)count, value));
    strv_add_owned(&changes, xasprintf("GIT_CONFIG_COUNT=%ju", (uintmax_t)count + 1));
    for_each_string (change, &changes)
        environment_change(environment, *change);
}

static bool is_shell_name(const char *name)
{
    while (isalnum((unsigned char)*name) || *name == '_')
        name++;
    return !*name;
}

/* The user's own helpers are dropped for these hosts: one would store a stand-in, which the next
 * run does not know. A user name in the URL or in git's settings is kept. */
void git_credentials_add(const struct policy *policy, struct strv *environment)
{
    autostrv struct strv served = {0};
    for_each_rule (secret, policy, KEY_SECRET_ENV) {
        const json_t *hosts = json_object_get(secret->detail, "injectHosts");
        if (secret->origin.layer == LAYER_PROFILE || !is_shell_name(secret->text))
            continue;
        autofree char *helper =
            xasprintf("!f() { [ $1 = get ] && [ \"$%s\" ] || return 0; grep -q ^username= || "
                      "echo username=x-access-token; echo \"password=$%s\"; }; f",
                      secret->text, secret->text);
        for (size_t i = 0; i < json_array_size(hosts); i++) {
            autofree char *key = xasprintf("credential.https://%s.helper",
                                           json_string_value(json_array_get(hosts, i)));
            if (!strv_contains(&served, key))
                add_setting(environment, key, "");
            strv_add(&served, key);
            add_setting(environment, key, helper);
        }
    }
}
