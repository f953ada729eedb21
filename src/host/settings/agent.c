#include "host/settings/agent.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"

static const json_t *find_agent(const struct policy *policy, const char *program)
{
    const json_t *found = NULL;
    for_each_rule (rule, policy, KEY_AGENT) {
        for_each_json (name, json_object_get(rule->detail, "programs")) {
            if (streq(json_string_value(name), path_name(program)))
                found = rule->detail;
        }
    }
    return found;
}

static void add_arguments(const json_t *holder, struct strv *command)
{
    for_each_json (argument, json_object_get(holder, "arguments"))
        strv_add(command, json_string_value(argument));
}

void agent_command(const struct policy *policy, char *const *argv, struct strv *command)
{
    const json_t *agent = find_agent(policy, argv[0]);
    strv_add(command, argv[0]);
    add_arguments(agent, command);
    for_each_json (entry, json_object_get(agent, "without")) {
        autofree char *path = path_join(json_text(agent, "outer"), json_text(entry, "name"));
        if (access(path, F_OK) < 0)
            add_arguments(entry, command);
    }
    strv_extend(command, argv + 1);
}

json_t *agent_file_object(const char *path)
{
    autobuf struct buf text = {0};
    autojson json_t *root = read_regular(path, DOCUMENT_MOST_BYTES, &text)
                                ? json_loadb(buf_text(&text), text.len, 0, NULL)
                                : NULL;
    return json_is_object(root) ? steal(root) : NULL;
}

/* Only the profile that is named after the program is opened, so that other runs lose no time. */
char *agent_hint(const struct policy *policy, const char *program)
{
    const char *name = path_name(program);
    if (find_agent(policy, program) || policy_is_on(policy, KEY_QUIET))
        return NULL;
    autofree char *relative = xasprintf("share/bawn/profiles/%s.json", name);
    autofree char *path = self_path(relative);
    autojson json_t *profile = agent_file_object(path);
    for_each_string (source, &policy->sources) {
        if (ends_with(*source, strstr(relative, "/profiles/")))
            return NULL;
    }
    if (!json_object_get(profile, key_place(KEY_AGENT)))
        return NULL;
    return xasprintf("%s needs its hosts, its sign-in and a place for its state: add --profile %s, "
                     "or run `bawn %s`",
                     name, name, name);
}
