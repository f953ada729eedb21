#include "host/boundary/wanted.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const char *const system_directories[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/gnu", NULL};

bool wanted_is_system(const char *path)
{
    return text_match(path, path_within, system_directories);
}

/* A tool in PREFIX/bin keeps its other files in PREFIX. */
static void list_tools(const char *home, const struct strv *environment, struct strv *wanted)
{
    autostrv struct strv directories = {0};
    for_each_string (variable, environment) {
        if (starts_with(*variable, "PATH="))
            strv_split(&directories, *variable + strlen("PATH="), ":");
    }
    for_each_string (directory, &directories) {
        if (**directory != '/')
            continue;
        path_clean(*directory);
        autofree char *prefix = path_parent(*directory);
        bool alone = streq(prefix, "/") || (home && path_within(home, prefix));
        strv_add(wanted, alone ? *directory : prefix);
    }
    if (home) {
        strv_add_owned(wanted, path_join(home, ".gitconfig"));
        strv_add_owned(wanted, path_join(home, ".config/git"));
    }
}

void wanted_paths(const struct policy *policy, const struct strv *environment, struct strv *wanted)
{
    if (!policy_get(policy, KEY_IMAGE)) {
        strv_extend(wanted, (char *const *)system_directories);
        list_tools(policy->home, environment, wanted);
    }
    strv_add(wanted, policy_place(policy));
    strv_add(wanted, policy->start);
    static const enum key naming[] = {KEY_ALLOW_READ, KEY_ALLOW_SOCKET};
    for_each_in (key, naming) {
        for_each_rule (rule, policy, *key) {
            if (rule->text[0] == '/')
                strv_add_owned(wanted, rule->glob ? rule_base(rule) : xstrdup(rule->text));
        }
    }
    strv_sort_unique(wanted);
}
