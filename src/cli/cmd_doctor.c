/* bawn doctor: whether this machine can run a sandbox, and what to do if not. */
#include "cli/cli.h"
#include "cli/findings_view.h"
#include "cli/options.h"
#include "lib/base/mem.h"
#include "tools/doctor/doctor.h"

static void print_json(const struct findings *found, bool ok, const struct strv *usable,
                       const struct advice *advice)
{
    autojson json_t *answer = view_to_json(found, ok);
    json_t *names = json_array();
    for_each_string (name, usable)
        json_array_append_new(names, json_string(*name));
    json_object_set_new(answer, "boundaries", names);
    if (advice->boundary)
        json_object_set_new(answer, "recommendation",
                            json_pack("{ss sb ss ss}", "boundary", advice->boundary, "canRun",
                                      advice->can_run, "command", advice->command, "residualRisk",
                                      advice->risk));
    cli_print_json(answer);
}

static void print_in_words(const struct findings *found, const struct advice *advice)
{
    view_findings(found);
    view_totals(found, "This machine can run the sandbox.");
    if (!advice->boundary)
        return;
    view_line("\nRecommended boundary:", advice->boundary);
    view_line("Command:", advice->command);
    view_line("Residual risk:", advice->risk);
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
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    struct error err;
    const struct purpose *purpose = use ? purpose_find(use, &err) : NULL;
    if (use && !purpose)
        return cli_fail(&err);
    autofindings struct findings found = {0};
    autostrv struct strv usable = {0};
    __attribute__((cleanup(advice_free))) struct advice advice = {0};
    doctor_examine(&options.request, purpose, &found, &usable);
    if (purpose)
        purpose_advise(purpose, &usable, &advice);
    if (purpose && !advice.can_run)
        findings_add(&found, "recommendation", STATUS_PROBLEM,
                     "apply the fix that is given above for that boundary",
                     "%s work needs the %s boundary, which cannot run here", use, advice.boundary);
    bool ok = findings_count(&found, STATUS_PROBLEM) == 0;
    if (json)
        print_json(&found, ok, &usable, &advice);
    else
        print_in_words(&found, &advice);
    return cli_finish(ok ? 0 : EXIT_FINDINGS);
}
