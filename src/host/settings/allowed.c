#include "host/settings/allowed.h"

#include "host/settings/dirs.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/documents/document.h"
#include "lib/policy/verdict.h"
#include "lib/policy/write_scope.h"

#include <fcntl.h>
#include <sys/file.h>

static const struct rule *find_deny(const struct policy *policy, const struct rule *allow)
{
    if (allow->key == KEY_ALLOW_HOST && host_pattern_is_single(allow->host)) {
        struct verdict verdict = verdict_connect(policy, &allow->host->host, allow->host->port);
        return verdict.outcome == OUTCOME_DENY ? verdict.rule : NULL;
    }
    if (key_type(allow->key) != TYPE_PATH)
        return NULL;
    for_each_rule (deny, policy, KEY_DENY_READ) {
        bool yields = deny->origin.layer == LAYER_DEFAULT && allow->key == KEY_ALLOW_READ &&
                      !json_object_get(deny->detail, "final");
        if (!yields && read_deny_holds(policy, deny, allow->real))
            return deny;
    }
    return allow->key == KEY_ALLOW_WRITE ? write_rule_covering(policy, KEY_DENY_WRITE, allow->real)
                                         : NULL;
}

/* The user's files are not read again: one may have been a pipe, or be half edited. */
int allow_make_rule(const struct settings_request *request, const struct policy *policy,
                    enum key key, const char *value, struct rule *rule, struct error *err)
{
    struct settings_request alone = {.base = BASE_SRT,
                                     .tools = request->tools,
                                     .flags = &(struct settings_flag){key, value},
                                     .flag_count = 1,
                                     .workspace = request->workspace,
                                     .etc = request->etc};
    autopolicy struct policy fresh = {0};
    if (settings_load(&alone, &fresh, err) < 0)
        return -1;
    struct rule_list *list = &fresh.lists[key];
    for (size_t i = 0; i < list->count && !rule->text; i++) {
        if (list->rules[i].origin.layer != LAYER_FLAG)
            continue;
        *rule = list->rules[i];
        list->rules[i] = (struct rule){0};
        rule->origin = (struct origin){ALLOWED_LAYER, NULL, "bawn allow"};
    }
    if (!rule->text) {
        error_set(err, 0, "the managed settings lock %s", key_place(key));
        return fail_with_fix(err, "ask your administrator");
    }
    const struct rule *deny = find_deny(policy, rule);
    for_each_rule (host, &fresh, KEY_ALLOW_HOST) {
        if (key == KEY_SSH && host->origin.layer == LAYER_FLAG && !deny)
            deny = find_deny(policy, host);
    }
    if (!deny)
        return 0;
    autofree char *named = rule_describe(deny);
    error_set(err, 0, "%s stays refused, because of %s", rule->text, named);
    return fail_with_fix(
        err,
        deny->origin.layer == LAYER_DEFAULT
            ? "no rule opens bawn's own files, and a secret file must be allowed for reading first"
            : "remove that rule, and start the sandbox again");
}

char *allowed_file(const struct policy *policy)
{
    autofree char *id = settings_workspace_id(policy_place(policy));
    autofree char *name = xasprintf(RUNS_NAME "/allowed/%s.json", id);
    return settings_state_path(name);
}

static json_t *member_of(json_t *object, const char *name, json_t *empty)
{
    autojson json_t *owned = empty;
    if (!json_object_get(object, name))
        (void)json_object_set(object, name, owned);
    return json_object_get(object, name);
}

int allowed_keep(const char *file, const struct rule *rule, struct error *err)
{
    autofree char *directory = path_parent(file);
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    autoclose int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    autodocument struct document document = {0};
    (void)flock(lock, LOCK_EX);
    if (document_read(file, DOCUMENT_OPTIONAL, &document, err) < 0)
        return -1;
    autojson json_t *root = document.root ? json_incref(document.root) : json_object();
    const char *dot = strchr(key_place(rule->key), '.');
    autofree char *section = xstrndup(key_place(rule->key), (size_t)(dot - key_place(rule->key)));
    json_t *list = member_of(member_of(root, section, json_object()), dot + 1,
                             key_is_list(rule->key) ? json_array() : json_true());
    autojson json_t *entry = key_type(rule->key) == TYPE_PATH && !rule->glob
                                 ? json_pack("{ss sb}", "path", rule->text, "literal", true)
                                 : json_string(rule->text);
    for_each_json (listed, list) {
        if (json_equal(listed, entry))
            return 0;
    }
    if (key_is_list(rule->key) && json_array_append(list, entry) < 0)
        return fail(err, "cannot add %s to %s", rule->text, file);
    autofree char *dumped = json_dumps(root, JSON_INDENT(2));
    autofree char *text = xasprintf("%s\n", dumped);
    return replace_file(file, text, strlen(text), 0600, err);
}
