/* bawn init: settings to start from. */
#include "cli/cli.h"
#include "cli/options.h"
#include "host/settings/partial.h"
#include "host/settings/trust.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "tools/propose/propose.h"

#include <sys/stat.h>

int cmd_init(int argc, char **argv)
{
    bool print = false;
    bool force = false;
    const struct option_spec own[] = {
        {"--print", NULL, "print the settings and write nothing", .on = &print},
        {"--force", NULL, "replace the project's settings", .on = &force},
        {0},
    };
    const struct syntax syntax = {"bawn init [OPTION...]",
                                  "Look at the project and propose settings in " WORKSPACE_FILE ".",
                                  own, .takes_workspace = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    autopolicy struct policy defaults = {0};
    struct error err;
    if (partial_hide_dotenv(options.request.workspace, &defaults, &err) < 0)
        return cli_fail(&err);
    if (!defaults.workspace)
        return cli_refuse("run this in the project, or use --workspace", "%s is not in a workspace",
                          defaults.start);
    autobuf struct buf text = {0};
    autostrv struct strv advice = {0};
    propose_settings(&defaults, &text, &advice);
    autofree char *path = path_join(defaults.workspace, WORKSPACE_FILE);
    if (!print && !force && lstat(path, &(struct stat){0}) == 0)
        return cli_refuse("see the proposal with --print, or replace the file with --force",
                          "%s exists", path);
    if (!print && replace_file(path, text.data, text.len, 0644, &err) < 0)
        return cli_fail(&err);
    for_each_string (line, &advice)
        say_notice(*line);
    if (print)
        (void)fputs(text.data, stdout);
    else
        cli_print(stdout, "Wrote ", path, "\nRead it, then run `bawn trust`.\n");
    return cli_finish(0);
}
