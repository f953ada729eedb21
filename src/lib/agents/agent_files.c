#include "lib/agents/agent_files.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/verdict.h"

#include <glob.h>

json_t *json_at(const json_t *root, const char *place)
{
    autostrv struct strv names = {0};
    strv_split(&names, place, ".");
    json_t *value = NULL;
    for_each_string (name, &names)
        root = value = json_object_get(root, *name);
    return value;
}

bool agent_is_prepared(const struct rule *rule)
{
    return rule_detail(rule, "seed") != NULL;
}

bool agent_is_in_place(const json_t *agent)
{
    return json_is_true(json_object_get(agent, "inPlace"));
}

void agent_matches(const json_t *agent, const char *pattern, struct strv *names)
{
    autobuf struct buf whole = {0};
    glob_quote(&whole, json_text(agent, "outer"));
    buf_printf(&whole, "/%s", pattern);
    glob_t found = {0};
    int status = glob(whole.data, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++) {
        const char *name = path_below(found.gl_pathv[i], json_text(agent, "outer"));
        if (name && !ends_with(name, "."))
            strv_add(names, name);
    }
    globfree(&found);
}

char *agent_copy_source(const json_t *agent, const json_t *entry, const char *name)
{
    const char *usual = json_text(entry, "usual");
    return usual && !json_is_true(json_object_get(agent, "moved"))
               ? xstrdup(usual)
               : path_join(json_text(agent, "outer"), name);
}

bool agent_may_read(const struct policy *policy, const char *path)
{
    for_each_rule (deny, policy, KEY_DENY_READ) {
        bool yields =
            deny->origin.layer == LAYER_DEFAULT && streq(deny->origin.key, ORIGIN_AGENT_SIGN_INS);
        if (!yields && rule_covers(deny, path))
            return verdict_read(policy, path).outcome == OUTCOME_ALLOW;
    }
    return true;
}
