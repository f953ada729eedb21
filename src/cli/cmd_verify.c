/* bawn verify: whether a boundary holds, by trying it. */
#include "cli/cli.h"
#include "cli/findings_view.h"
#include "cli/options.h"
#include "lib/base/mem.h"
#include "tools/verify/verify.h"

int cmd_verify(int argc, char **argv)
{
    bool json = false;
    bool here = false;
    bool online = false;
    autostrv struct strv allowed = {0};
    autostrv struct strv blocked = {0};
    const struct option_spec own[] = {
        {"--here", NULL, "judge the container, VM or job that this runs in", .on = &here},
        {"--online", NULL, "with --here: contact the hosts that the profile needs", .on = &online},
        {"--expect-allowed", "HOST[:PORT]", "with --here: this host must be reached",
         .values = &allowed},
        {"--expect-blocked", "HOST[:PORT]", "with --here: this host must not be reached",
         .values = &blocked},
        {"--json", NULL, "print JSON", .on = &json},
        {0},
    };
    const struct syntax syntax = {
        "bawn verify [OPTION...]\nbawn verify --here [OPTION...] [HOST[:PORT]...]",
        "Start the policy and prove from inside that it holds, or judge where this runs.", own,
        .takes_policy = true, .takes_operands = true};
    autooptions struct options options = options_read(&syntax, argc, argv);
    if (!here && (online || options.operands.count + allowed.count + blocked.count > 0))
        return cli_refuse("add --here; to try them behind a policy, start that with `bawn run`",
                          "only `bawn verify --here` contacts hosts");
    autopolicy struct policy policy = {0};
    autofindings struct findings found = {0};
    struct error err;
    if (options_load(&options, &policy, &err) < 0 ||
        (online && verify_profile_hosts(&policy, &allowed, &err) < 0))
        return cli_fail(&err);
    const struct named_hosts hosts = {&options.operands, &allowed, &blocked};
    if ((here ? verify_here(&policy, &hosts, &found, &err)
              : verify_policy(&options.request, &policy, &found, &err)) < 0)
        return cli_fail(&err);
    bool ok = findings_count(&found, STATUS_PROBLEM) == 0;
    if (json) {
        autojson json_t *answer = findings_to_json(&found, ok);
        cli_print_json(answer);
    } else {
        view_findings(&found, here ? "This place is confined." : "The sandbox holds.");
    }
    return cli_finish(ok ? 0 : EXIT_FINDINGS);
}
