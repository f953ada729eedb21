/* The targets that the launcher finds for the guard. */
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/targets_reader.h"

#include <ctype.h>

static void take_variables(struct targets_reader *reader)
{
    targets_reader_take(reader, NULL, "init.templatedir", getenv("GIT_TEMPLATE_DIR"));
    for (unsigned i = 0; getenv("GIT_CONFIG_COUNT"); i++) {
        autofree char *key_name = xasprintf("GIT_CONFIG_KEY_%u", i);
        autofree char *value_name = xasprintf("GIT_CONFIG_VALUE_%u", i);
        const char *written = getenv(key_name);
        if (!written)
            break;
        autofree char *key = xstrdup(written);
        for (char *at = key; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        targets_reader_take(reader, NULL, key, getenv(value_name));
    }
}

/* The usual files count even where a variable replaces them, since another shell may lack it. */
bool git_read_user_targets(const char *home, struct git_targets *targets)
{
    struct targets_reader reader = {.home = home, .targets = targets};
    const char *base = getenv("XDG_CONFIG_HOME");
    strv_add(&reader.files, "/etc/gitconfig");
    if (home) {
        strv_add_owned(&reader.files, path_join(home, ".gitconfig"));
        strv_add_owned(&reader.files, path_join(home, ".config/git/config"));
    }
    if (base && base[0] == '/')
        strv_add_owned(&reader.files, path_join(base, "git/config"));
    const char *const named[] = {getenv("GIT_CONFIG_SYSTEM"), getenv("GIT_CONFIG_GLOBAL")};
    for_each_in (file, named) {
        if (*file && **file == '/' && !streq(*file, "/dev/null"))
            targets_reader_take(&reader, NULL, "include.path", *file);
    }
    strv_sort_unique(&reader.files);
    take_variables(&reader);
    return targets_reader_finish(&reader);
}

static void add_outer(struct strv *to, const struct strv *values, const char *tree)
{
    for_each_string (value, values) {
        autofree char *path = path_join(tree, *value);
        path_clean(path);
        if (!path_within(path, tree))
            (void)git_target_add(to, path);
    }
}

void git_add_nested_targets(struct policy *policy, const char *config,
                            const struct git_targets *targets)
{
    if (!ends_with(config, "/.git/config"))
        return;
    autofree char *tree = xstrndup(config, strlen(config) - strlen("/.git/config"));
    if (streq(tree, policy->workspace))
        return;
    add_outer(&policy->git_user_targets.hooks, &targets->hooks, tree);
    add_outer(&policy->git_user_targets.includes, &targets->includes, tree);
}
