#include "tools/firewall/caution.h"

#include "host/settings/trust.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <sys/stat.h>

bool firewall_enforces(enum key key)
{
    static const enum key keys[] = {
        KEY_ALLOW_HOST,       KEY_DENY_HOST,    KEY_DENY_ADDRESS, KEY_PUBLISH,
        KEY_STRICT_ALLOWLIST, KEY_PARENT_PROXY, KEY_MITM_PROXY,   KEY_HTTP_PROXY_PORT,
        KEY_SOCKS_PROXY_PORT, KEY_SECRET_ENV,   KEY_AWS_PAIR,     KEY_SIGV4,
        KEY_PLAINTEXT_INJECT, KEY_EVENTS,       KEY_QUIET,        KEY_ALLOW_WEAKER,
    };
    for_each_in (enforced, keys)
        if (*enforced == key)
            return true;
    return key >= KEY_INSPECT && key <= KEY_REQUEST_DENY_WRITE;
}

static void name_other_keys(const struct policy *policy, struct strv *warnings)
{
    autobuf struct buf names = {0};
    for (enum key key = KEY_NONE + 1; key < KEY_LOCK_WRITE; key++) {
        const struct rule *rule = policy_get(policy, key);
        if (rule && rule->origin.layer != LAYER_DEFAULT && !firewall_enforces(key))
            buf_printf(&names, "%s%s", names.len ? ", " : "", key_place(key));
    }
    if (names.len > 0)
        strv_printf(warnings, "a firewall does not enforce %s", names.data);
}

/* Whoever can write a directory on the way can replace the file, unless it is sticky. */
static bool only_root_can_change(const char *file)
{
    autofree char *path = real_path(file);
    for (struct stat status; stat(path, &status) == 0 && status.st_uid == 0;) {
        bool sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX);
        if ((status.st_mode & (S_IWGRP | S_IWOTH)) && !sticky)
            break;
        if (streq(path, "/"))
            return true;
        char *parent = path_parent(path);
        free(path);
        path = parent;
    }
    return false;
}

void caution_policy(const struct policy *policy, struct strv *warnings)
{
    name_other_keys(policy, warnings);
    for_each_string (source, &policy->sources) {
        /* The workspace's own file only narrows once it has been edited. */
        if (!only_root_can_change(*source) && !streq(path_name(*source), WORKSPACE_FILE))
            strv_printf(warnings,
                        "users other than root can change %s, and so what the next "
                        "start allows; keep it under /etc",
                        *source);
    }
}
