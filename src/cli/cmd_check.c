/* bawn check: whether settings are wise. */
#include "cli/cli.h"
#include "cli/findings_view.h"
#include "cli/options.h"
#include "lib/base/mem.h"
#include "tools/check/check.h"

static int gather(const struct options *options, const struct check_request *request,
                  struct findings *found, struct error *err)
{
    if (check_request_validate(request, err) < 0)
        return -1;
    if (options->operands.count == 0) {
        autopolicy struct policy policy = {0};
        if (request->format || request->scope)
            return fail(err, "--format and --scope need a FILE");
        if (options_load(options, &policy, err) < 0)
            return -1;
        check_policy(&policy, request, found);
        return 0;
    }
    if (!settings_request_is_plain(&options->request)) {
        error_set(err, 0, "a FILE is checked by itself, so policy options do not apply");
        return fail_with_fix(err, "to check them together, name the file with --settings");
    }
    for_each_string (file, &options->operands) {
        if (check_file(*file, request, found, err) < 0)
            return -1;
    }
    return 0;
}

int cmd_check(int argc, char **argv)
{
    bool json = false;
    bool sarif = false;
    struct check_request request = {0};
    const struct option_spec own[] = {
        {"--json", NULL, "print JSON", .on = &json},
        {"--sarif", NULL, "print SARIF, for code scanning", .on = &sarif},
        {"--claude-version", "VERSION", "find keys that this Claude Code does not know",
         .value = &request.claude_version},
        {"--format", "bawn|srt|claude|codex|devcontainer", "say what the files are",
         .value = &request.format},
        {"--scope", "user|repository|flag|managed", "say where they will be put",
         .value = &request.scope},
        {0},
    };
    const struct syntax syntax = {
        "bawn check [OPTION...] [FILE...]",
        "Lint settings of bawn, srt, Claude Code or Codex, or a devcontainer.json. With no file,\n"
        "lint the policy that applies, and find the secrets that it leaves readable.",
        own, .takes_policy = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    if (json && sarif)
        return cli_refuse("", "choose one of --json and --sarif");
    autofindings struct findings found = {0};
    struct error err;
    if (gather(&options, &request, &found, &err) < 0)
        return cli_fail(&err);
    if (json || sarif) {
        autofree char *start = getcwd(NULL, 0);
        autojson json_t *answer = sarif ? check_to_sarif(&found, start ? start : "/")
                                        : findings_to_json(&found, found.count == 0);
        cli_print_json(answer);
    } else {
        view_findings(&found, "No findings.");
    }
    return cli_finish(found.count == 0 ? 0 : EXIT_FINDINGS);
}
