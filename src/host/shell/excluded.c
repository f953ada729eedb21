#include "host/shell/excluded.h"

#include "host/shell/line.h"
#include "lib/base/io.h"
#include "lib/base/links.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <string.h>
#include <sys/stat.h>

static bool is_sandbox_writable(const struct policy *policy, const char *path)
{
    if (path[0] != '/')
        return true;
    autostrv struct strv names = {0};
    links_on_path(path, &names);
    strv_add_owned(&names, real_path(path));
    for_each_string (name, &names) {
        if (policy_may_have_written(policy, *name))
            return true;
    }
    return false;
}

static void list_safe(const struct policy *policy, const char *variable, struct strv *directories)
{
    const char *value = getenv(variable);
    strv_split(directories, value ? value : "", ":");
    for (size_t i = directories->count; i-- > 0;) {
        if (is_sandbox_writable(policy, directories->items[i]))
            strv_remove(directories, i);
    }
}

static bool is_safe_program(const struct policy *policy, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
           !is_sandbox_writable(policy, path);
}

static char *find_program(const struct policy *policy, const char *name)
{
    if (strchr(name, '/'))
        return is_safe_program(policy, name) ? xstrdup(name) : NULL;
    autostrv struct strv directories = {0};
    list_safe(policy, "PATH", &directories);
    for_each_string (directory, &directories) {
        autofree char *path = path_join(*directory, name);
        if (is_safe_program(policy, path))
            return steal(path);
    }
    return NULL;
}

static bool is_excluded(const struct policy *policy, const struct part *part)
{
    /* With a star in the program's place, "/opt/tools/" could else lead anywhere. */
    if (strstr(part->words.items[0], "../"))
        return false;
    for_each_rule (rule, policy, KEY_EXCLUDED_COMMAND) {
        if (part_matches(part, rule->text))
            return true;
    }
    return false;
}

char *excluded_script(const struct policy *policy, const char *command, struct error *err)
{
    autoline struct line line = {0};
    if (!line_parse(command, &line))
        return NULL;
    for (size_t i = 0; i < line.count; i++) {
        if (!is_excluded(policy, &line.parts[i]))
            return NULL;
    }
    for (size_t i = 0; i < line.count; i++) {
        char **name = &line.parts[i].words.items[0];
        char *program = find_program(policy, *name);
        if (!program) {
            error_set(err, 0,
                      "this runs inside despite excludedCommands: there is no program %.200s that "
                      "the sandbox could not have written",
                      *name);
            return NULL;
        }
        free(*name);
        *name = program;
    }
    return line_format(&line);
}

void excluded_clean_environment(const struct policy *policy)
{
    static const char *const paths[] = {"PATH",     "LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH",
                                        "PERL5LIB", "RUBYLIB",         "BASH_ENV",   "ENV"};
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        autostrv struct strv safe = {0};
        autobuf struct buf value = {0};
        list_safe(policy, paths[i], &safe);
        text_join(&value, &safe, ":");
        if (value.len == 0 || setenv(paths[i], value.data, 1) < 0)
            (void)unsetenv(paths[i]);
    }
}
