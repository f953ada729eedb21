/* The programs on PATH and the command, each with the installation that it needs. */
#include "host/home/placement_finder.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

#include <fcntl.h>

enum {
    /* Each program in a directory that cannot be shown whole takes a mount. */
    MOST_SINGLE_PROGRAMS = 256,
    SCRIPT_LINE_BYTES = 256,
};

static bool has_match(const struct strv *names, const char *pattern)
{
    for_each_string (name, names) {
        if (glob_match_name(pattern, *name, false))
            return true;
    }
    return false;
}

/* Such as .git: the directory is someone's work, and more than an installation. */
static bool is_project_mark(const char *name)
{
    for_each_tool_row (row, tool_marks) {
        if (glob_match_name(row->text, name, false))
            return true;
    }
    return false;
}

static bool is_bin(const char *directory)
{
    return streq_any(path_name(directory), "bin", "sbin", "libexec", "condabin");
}

/* Finds the patterns for the parts of an installation, by the names that it holds. */
static void choose_parts(const struct strv *names, bool is_data, struct strv *parts)
{
    bool is_project = false;
    for_each_string (name, names)
        is_project = is_project || is_project_mark(*name);
    const char *marker = "";
    bool applies = false;
    for_each_tool_row (row, tool_parts) {
        if (!streq(row->name, marker))
            applies = (!is_data || streq(row->name, "bin")) && has_match(names, row->name);
        marker = row->name;
        if (applies && !(is_project && streq(row->text, "*")))
            strv_add(parts, row->text);
    }
}

static void add_program(struct finder *finder, const char *path);

void finder_add_installation(struct finder *finder, const char *prefix)
{
    autolocation struct location location = finder_locate(finder, prefix);
    if (!S_ISDIR(location.mode) || path_within(finder->policy->home, location.real) ||
        policy_may_have_written(finder->policy, location.real))
        return;
    finder_add_links(finder, &location);
    autostrv struct strv names = {0};
    if (strv_contains(&finder->done, location.real) || is_system_path(location.real) ||
        list_names(AT_FDCWD, location.real, &names) < 0)
        return;
    strv_add(&finder->done, location.real);
    bool is_data = finder_is_data_directory(finder, location.real);
    autostrv struct strv patterns = {0};
    choose_parts(&names, is_data, &patterns);
    autostrv struct strv parts = {0};
    for_each_string (name, &names) {
        for_each_string (pattern, &patterns) {
            if (glob_match_name(*pattern, *name, false)) {
                strv_add_owned(&parts, path_join(location.real, *name));
                break;
            }
        }
    }
    /* One mount does where nothing is left out. */
    if (!is_data && parts.count == names.count)
        finder_add(finder, PLACED_SHOWN, &location);
    for_each_string (part, &parts)
        finder_place(finder, PLACED_SHOWN, *part);
    if (!is_data && parts.count > 0)
        finder_add_settings(finder, location.real);
    if (strv_contains(&names, "pyvenv.cfg")) {
        autofree char *python = path_join(location.real, "bin/python");
        add_program(finder, python);
    }
}

static bool is_program(const struct location *location)
{
    return S_ISREG(location->mode) && (location->mode & 0111);
}

/* Only a link to a program is followed, so one cannot bring in a document or a key. */
static void add_program(struct finder *finder, const char *path)
{
    autolocation struct location location = finder_locate(finder, path);
    if (!is_program(&location) || !finder_add(finder, PLACED_SHOWN, &location) ||
        is_system_path(location.real))
        return;
    /* A package of Node's needs those beside it. */
    const char *modules = strstr(location.real, "/node_modules/");
    autofree char *directory =
        modules
            ? xstrndup(location.real, (size_t)(modules - location.real) + strlen("/node_modules"))
            : path_parent(location.real);
    if (modules || is_bin(directory))
        finder_place(finder, PLACED_SHOWN, directory);
    if (modules)
        return;
    autofree char *prefix = is_bin(directory) ? path_parent(directory) : xstrdup(directory);
    finder_add_installation(finder, prefix);
}

/* Lists a directory's links, and what may be a program. Returns whether it is a project. */
static bool list_entries(const char *directory, struct strv *links, struct strv *files)
{
    bool is_project = false;
    for_each_entry (entry, stream, directory) {
        is_project = is_project || (entry->d_name[0] == '.' && is_project_mark(entry->d_name));
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            strv_add(links, entry->d_name);
        else if (entry->d_type == DT_REG)
            strv_add(files, entry->d_name);
    }
    return is_project;
}

/* Most links stay in their installation, or go to the system. One call tells. */
static bool leads_elsewhere(const char *link, const char *directory)
{
    char text[SCRIPT_LINE_BYTES];
    ssize_t len = readlink(link, text, sizeof text - 1);
    if (len <= 0)
        return false;
    text[len] = '\0';
    autofree char *target = path_join(directory, text);
    path_clean(target);
    return strchr(text, '/') && !is_system_path(target);
}

static void add_single_programs(struct finder *finder, const char *directory,
                                const struct strv *names)
{
    size_t most = finder->list->count + MOST_SINGLE_PROGRAMS;
    for (size_t i = 0; i < names->count && finder->list->count < most; i++) {
        autofree char *path = path_join(directory, names->items[i]);
        add_program(finder, path);
    }
}

static bool is_ignored(const char *entry)
{
    for_each_tool_row (row, tool_ignored) {
        if (glob_cover_length(row->text, entry) >= 0)
            return true;
    }
    return false;
}

static void add_path_entry(struct finder *finder, const char *entry)
{
    autolocation struct location location = finder_locate(finder, entry);
    if (!S_ISDIR(location.mode))
        return;
    finder_add_links(finder, &location);
    /* Of the system's directories, only this one is where people link their own programs. */
    if (policy_may_have_written(finder->policy, location.real) ||
        (is_system_path(location.real) && !streq(location.real, "/usr/local/bin")))
        return;
    autostrv struct strv links = {0};
    autostrv struct strv files = {0};
    bool is_project = list_entries(location.real, &links, &files);
    if (is_project || finder_is_data_directory(finder, location.real)) {
        add_single_programs(finder, location.real, &links);
        add_single_programs(finder, location.real, &files);
        return;
    }
    finder_add(finder, PLACED_SHOWN, &location);
    if (is_bin(location.real)) {
        autofree char *prefix = path_parent(location.real);
        finder_add_installation(finder, prefix);
    } else if (ends_with(location.real, "/node_modules/.bin")) {
        autofree char *modules = path_parent(location.real);
        finder_place(finder, PLACED_SHOWN, modules);
    }
    for_each_string (name, &links) {
        autofree char *link = path_join(location.real, *name);
        if (leads_elsewhere(link, location.real))
            add_program(finder, link);
    }
}

/* Adds a program that is about to run, and the interpreter on its first line. */
static bool add_command(struct finder *finder, const char *path)
{
    autolocation struct location location = finder_locate(finder, path);
    if (!is_program(&location))
        return false;
    add_program(finder, path);
    autobuf struct buf line = {0};
    if (is_system_path(location.real) || policy_may_have_written(finder->policy, location.real) ||
        !read_regular(location.real, SCRIPT_LINE_BYTES, &line) ||
        !starts_with(buf_text(&line), "#!"))
        return true;
    const char *start = line.data + 2 + strspn(line.data + 2, " \t");
    autofree char *interpreter = xstrndup(start, strcspn(start, " \t\n"));
    if (interpreter[0] == '/')
        add_program(finder, interpreter);
    return true;
}

void finder_add_programs(struct finder *finder, const char *command)
{
    const char *search = getenv("PATH");
    for_each_rule (rule, finder->policy, KEY_SET_ENV) {
        if (starts_with(rule->text, "PATH="))
            search = rule->text + strlen("PATH=");
    }
    autostrv struct strv entries = {0};
    strv_split(&entries, search ? search : "", ":");
    finder->tool = "command";
    if (command && strchr(command, '/')) {
        autofree char *path = path_join(finder->policy->start, command);
        add_command(finder, path);
    }
    for (size_t i = 0; command && !strchr(command, '/') && i < entries.count; i++) {
        autofree char *path = path_join(entries.items[i], command);
        if (path[0] == '/' && add_command(finder, path))
            break;
    }
    finder->tool = "PATH";
    strv_sort_unique(&entries);
    for_each_string (entry, &entries) {
        if (**entry == '/' && !is_ignored(*entry))
            add_path_entry(finder, *entry);
    }
}
