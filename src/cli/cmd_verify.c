/* bawn verify: whether a boundary holds, by trying it. */
#include "cli/cli.h"
#include "cli/findings_view.h"
#include "cli/options.h"
#include "host/boundary/boundary.h"
#include "host/run/load.h"
#include "lib/base/mem.h"
#include "tools/verify/verify.h"

static int prove_policy(const struct options *options, struct findings *found, struct error *err)
{
    autopolicy struct policy policy = {0};
    struct limits *limits = NULL;
    int result = -1;
    const struct boundary *boundary = NULL;
    if (options_load(options, &policy, err) == 0 &&
        load_boundary(&options->request, &policy, &boundary, &limits, err) == 0)
        result = verify_policy(&policy, boundary, limits, found, err);
    limits_free(limits);
    return result;
}

static int checker_here(const struct options *options, bool online, struct named_hosts *hosts,
                        struct findings *found, struct error *err)
{
    autopolicy struct policy policy = {0};
    bool filtered = false;
    if (options_load(options, &policy, err) < 0 ||
        (online && verify_profile_hosts(&policy, &hosts->allowed, err) < 0) ||
        verify_hosts(hosts, &filtered, found, err) < 0)
        return -1;
    verify_here(&policy, filtered, found);
    return 0;
}

static void free_hosts(struct named_hosts *hosts)
{
    strv_free(&hosts->allowed);
    strv_free(&hosts->blocked);
}

int cmd_verify(int argc, char **argv)
{
    bool json = false;
    bool here = false;
    bool online = false;
    __attribute__((cleanup(free_hosts))) struct named_hosts hosts = {0};
    const struct option_spec own[] = {
        {"--here", NULL, "judge the container, VM or job that this runs in", .on = &here},
        {"--online", NULL, "with --here: contact the hosts that the profile needs", .on = &online},
        {"--expect-allowed", "HOST[:PORT]", "with --here: this host must be reached",
         .values = &hosts.allowed},
        {"--expect-blocked", "HOST[:PORT]", "with --here: this host must not be reached",
         .values = &hosts.blocked},
        {"--json", NULL, "print JSON", .on = &json},
        {0},
    };
    const struct syntax syntax = {
        "bawn verify [OPTION...]\nbawn verify --here [OPTION...] [HOST[:PORT]...]",
        "Start the policy and prove from inside that it holds, or judge where this runs.", own,
        .takes_policy = true, .takes_operands = true};
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    hosts.reported = options.operands;
    struct error err;
    if (!here && (online || hosts.reported.count + hosts.allowed.count + hosts.blocked.count > 0)) {
        error_set(&err, 0, "only `bawn verify --here` contacts hosts");
        error_set_fix(&err, "add --here; to try them behind a policy, start that with `bawn run`");
        return cli_fail(&err);
    }
    autofindings struct findings found = {0};
    if ((here ? checker_here(&options, online, &hosts, &found, &err)
              : prove_policy(&options, &found, &err)) < 0)
        return cli_fail(&err);
    bool ok = findings_count(&found, STATUS_PROBLEM) == 0;
    if (json) {
        autojson json_t *answer = view_to_json(&found, ok);
        cli_print_json(answer);
    } else {
        view_findings(&found);
        view_totals(&found, here ? "This place is confined." : "The sandbox holds.");
    }
    return cli_finish(ok ? 0 : EXIT_FINDINGS);
}
