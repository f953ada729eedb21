/* bawn doctor: whether this machine can run a sandbox, and what to do if not. */
#include "cli/cli.h"
#include "cli/findings_view.h"
#include "cli/options.h"
#include "lib/base/mem.h"
#include "tools/doctor/doctor.h"

static void print_recommendation(const json_t *recommendation)
{
    if (!recommendation)
        return;
    (void)printf("\nRecommended boundary: %s\nCommand: %s\nResidual risk: %s\n",
                 json_text(recommendation, "boundary"), json_text(recommendation, "command"),
                 json_text(recommendation, "residualRisk"));
}

int cmd_doctor(int argc, char **argv)
{
    bool json = false;
    const char *use = NULL;
    const struct option_spec own[] = {
        {"--for", "everyday|unattended|untrusted|team", "recommend a boundary", .value = &use},
        {"--json", NULL, "print JSON", .on = &json},
        {0},
    };
    const struct syntax syntax = {"bawn doctor [OPTION...]",
                                  "Try what the sandbox needs from this machine, and give the fix "
                                  "for what is missing.",
                                  own, .takes_policy = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    struct error err;
    autofindings struct findings found = {0};
    autojson json_t *conclusion = doctor_examine(&options.request, use, &found, &err);
    if (!conclusion)
        return cli_fail(&err);
    bool ok = findings_count(&found, STATUS_PROBLEM) == 0;
    if (json) {
        autojson json_t *answer = findings_to_json(&found, ok);
        json_object_update(answer, conclusion);
        cli_print_json(answer);
    } else {
        view_findings(&found, "This machine can run the sandbox.");
        print_recommendation(json_object_get(conclusion, "recommendation"));
    }
    return cli_finish(ok ? 0 : EXIT_FINDINGS);
}
