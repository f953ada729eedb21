#include "host/settings/trust.h"

#include "host/settings/dirs.h"
#include "host/settings/partial.h"
#include "lib/base/digest.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

enum {
    RECORD_VERSION = 1,
    RECORD_MOST_BYTES = 64 << 10,
};

/* A record is for one place: the same content elsewhere would grant other paths. The directory is
 * not resolved, or a link to a trusted project's folder would borrow its trust. */
static char *record_path(const char *path)
{
    char hex[DIGEST_HEX_SIZE];
    digest_hex(path, strlen(path), hex);
    autofree char *relative = xasprintf("trust/%s.json", hex);
    return settings_state_path(relative);
}

enum trust_state trust_state(const char *path, const char *digest)
{
    autofree char *file = record_path(path);
    autobuf struct buf text = {0};
    struct error unread;
    if (read_file(AT_FDCWD, file, RECORD_MOST_BYTES, &text, &unread) < 0)
        return TRUST_NONE;
    autojson json_t *record = json_loadb(buf_text(&text), text.len, 0, NULL);
    const char *trusted = json_text(record, "sha256");
    if (json_integer_value(json_object_get(record, "version")) != RECORD_VERSION || !trusted)
        return TRUST_NONE;
    return streq(trusted, digest) ? TRUST_CURRENT : TRUST_CHANGED;
}

int trust_record(const char *path, const char *digest, struct error *err)
{
    autofree char *file = record_path(path);
    autofree char *directory = path_parent(file);
    autojson json_t *record = json_pack("{si so ss}", "version", RECORD_VERSION, "path",
                                        json_from_text(path), "sha256", digest);
    autofree char *json = json_dumps(record, 0);
    if (!json)
        return fail(err, "cannot make the record of trust for %s", path);
    autofree char *text = xasprintf("%s\n", json);
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    return replace_file(file, text, strlen(text), 0600, err);
}

int trust_revoke(const char *path, struct error *err)
{
    autofree char *file = record_path(path);
    return unlink(file) < 0 && errno != ENOENT ? fail_errno(err, "cannot remove %s", file) : 0;
}

bool rule_narrows(const struct policy *policy, const struct rule *rule)
{
    const struct rule *current = policy_get(policy, rule->key);
    switch (key_widens(rule->key)) {
    case WIDENS_NEVER:
        return true;
    case WIDENS_IF_OFF:
        return rule->number != 0 || !policy_is_on(policy, rule->key);
    case WIDENS_IF_ON:
        return rule->number == 0;
    case WIDENS_IF_HIGHER:
        return !current || rule->number <= current->number;
    case WIDENS_UNLESS_LOWER:
        return current && current->number != NO_LIMIT && rule->number <= current->number;
    default:
        return false;
    }
}

bool rule_may_widen(const struct rule *rule)
{
    /* Beneath it there may be a tighter limit, or a switch that is on. */
    enum key_widens widens = key_widens(rule->key);
    return widens == WIDENS_IF_OFF
               ? rule->number == 0
               : widens != WIDENS_NEVER && (widens != WIDENS_IF_ON || rule->number != 0);
}

int trust_paths(const char *workspace, const struct strv *names, struct strv *paths,
                struct error *err)
{
    autopolicy struct policy policy = {0};
    if (partial_find_workspace(workspace, &policy, err) < 0)
        return -1;
    for_each_string (name, names) {
        char *path = path_join(policy.start, *name);
        path_clean(path);
        strv_add_owned(paths, path);
    }
    if (names->count > 0)
        return 0;
    if (!policy.workspace) {
        error_set(err, 0, "%s is not in a workspace", policy.start);
        return fail_with_fix(err, "run this in the project, or use --workspace");
    }
    strv_add_owned(paths, path_join(policy.workspace, WORKSPACE_FILE));
    return 0;
}
