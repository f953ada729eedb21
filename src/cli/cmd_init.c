/* bawn init: settings to start from. */
#include "cli/cli.h"
#include "cli/findings_view.h"
#include "cli/options.h"
#include "host/settings/trust.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "tools/propose/propose.h"

#include <sys/stat.h>

static int save(const char *path, const struct buf *text, bool force, struct error *err)
{
    struct stat status;
    if (!force && lstat(path, &status) == 0) {
        error_set(err, 0, "%s exists", path);
        return fail_with_fix(err,
                             "see the proposal with --print, or replace the file with --force");
    }
    return replace_file(path, text->data, text->len, 0644, err);
}

int cmd_init(int argc, char **argv)
{
    bool print = false;
    bool force = false;
    const char *workspace = NULL;
    const struct option_spec own[] = {
        {"--print", NULL, "print the settings and write nothing", .on = &print},
        {"--force", NULL, "replace the project's settings", .on = &force},
        {"--workspace", "DIR", "use this directory as the workspace", .value = &workspace},
        {0},
    };
    const struct syntax syntax = {"bawn init [OPTION...]",
                                  "Look at the project and propose settings in " WORKSPACE_FILE ".",
                                  .own = own};
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    autopolicy struct policy defaults = {0};
    struct error err;
    if (propose_load(workspace, &defaults, &err) < 0)
        return cli_fail(&err);
    autobuf struct buf text = {0};
    autostrv struct strv advice = {0};
    propose_settings(&defaults, &text, &advice);
    autofree char *path = path_join(defaults.workspace, WORKSPACE_FILE);
    if (!print && save(path, &text, force, &err) < 0)
        return cli_fail(&err);
    for_each_string (line, &advice)
        say_notice(*line);
    if (print) {
        (void)fputs(text.data, stdout);
    } else {
        view_line("Wrote", path);
        (void)puts("Read it, then run `bawn trust`.");
    }
    return cli_finish(0);
}
