/* bawn firewall: the network rules for everything in a container. */
#include "cli/cli.h"
#include "cli/options.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "tools/firewall/firewall.h"
#include "tools/firewall/state.h"
#include "tools/firewall/status.h"

enum {
    WAIT_MS = 60000,
    WAIT_STEP_US = 50000,
};

struct choices {
    bool status, wait, json, remove, force;
    const char *id;
};

static int show_status(const struct choices *choices)
{
    static const char *const words[][2] = {
        [FIREWALL_OFF] = {"off", "it filters nothing here"},
        [FIREWALL_CLOSED] = {"closed", "no gateway runs, so nothing gets out"},
        [FIREWALL_FAULTY] = {"faulty", NULL},
        [FIREWALL_ON] = {"on", "only allowed hosts are reached"},
    };
    struct firewall_status status;
    firewall_status(&status);
    for (int64_t until = now_ms() + WAIT_MS;
         choices->wait && status.state != FIREWALL_ON && now_ms() < until; firewall_status(&status))
        (void)usleep(WAIT_STEP_US);
    const char *name = words[status.state][0];
    const char *detail = words[status.state][1] ? words[status.state][1] : status.fault.text;
    if (choices->json) {
        autojson json_t *answer =
            json_pack("{ss so so ss}", "state", name, "detail", json_from_text(detail), "pid",
                      status.pid > 0 ? json_integer(status.pid) : json_null(), "log", FIREWALL_LOG);
        cli_print_json(answer);
    } else {
        (void)printf("The firewall is %s%s%s: %s.\n",
                     cli_colour(stdout, status.state == FIREWALL_ON ? COLOUR_GOOD : COLOUR_BAD),
                     name, cli_colour(stdout, COLOUR_PLAIN), detail);
        if (status.state == FIREWALL_ON)
            (void)puts("Refusals are logged in " FIREWALL_LOG ".");
        else
            (void)puts("Root starts it with `bawn firewall`.");
    }
    return cli_finish(status.state == FIREWALL_ON ? 0 : 1);
}

static int report_failure(const struct firewall *firewall, const struct error *err)
{
    if (err)
        (void)cli_fail(err);
    if (firewall->closed)
        say_notice("the network is closed until a start succeeds, or `bawn firewall --remove`");
    return EXIT_BAWN;
}

static int start(const struct options *options, const struct choices *choices)
{
    __attribute__((cleanup(firewall_free))) struct firewall firewall = {.lock = -1};
    autopolicy struct policy policy = {0};
    autostrv struct strv warnings = {0};
    struct error err;
    if (firewall_close(&firewall, choices->force, &err) < 0 ||
        options_load(options, &policy, &err) < 0 ||
        firewall_open(&firewall, &policy, choices->id, &warnings, &err) < 0)
        return report_failure(&firewall, &err);
    for_each_string (warning, &warnings)
        say_notice(*warning);
    if (!policy_is_on(&policy, KEY_QUIET))
        say_notice("the firewall is on; refusals are logged in " FIREWALL_LOG);
    return 0;
}

/* A mistyped start must not leave a container open. A firewall that runs is left as it is. */
static int close_after_mistake(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (text_distance(argv[i], "--status") <= 2 || text_distance(argv[i], "--remove") <= 2)
            return EXIT_BAWN;
    }
    __attribute__((cleanup(firewall_free))) struct firewall firewall = {.lock = -1};
    struct error err;
    if (state_daemon() == 0 && firewall_close(&firewall, false, &err) < 0)
        errno = 0; /* the mistake is what needs mending first */
    return report_failure(&firewall, NULL);
}

static const char *find_conflict(const struct choices *choices)
{
    if (choices->status && choices->remove)
        return "give --status or --remove, not both";
    return (choices->wait || choices->json) && !choices->status
               ? "--wait and --json go with --status"
               : NULL;
}

int cmd_firewall(int argc, char **argv)
{
    struct choices choices = {0};
    const struct option_spec own[] = {
        {"--status", NULL, "check the firewall; exit 0 if it is on", .on = &choices.status},
        {"--wait", NULL, "with --status, give it a minute to come on", .on = &choices.wait},
        {"--json", NULL, "with --status, print JSON", .on = &choices.json},
        {"--remove", NULL, "end the gateway and open the network", .on = &choices.remove},
        {"--force", NULL, "also in the machine's own network namespace", .on = &choices.force},
        {"--gateway-id", "ID", "run the gateway under this unused user and group ID",
         .value = &choices.id},
        {0},
    };
    const struct syntax syntax = {
        "bawn firewall [OPTION...]\nbawn firewall --status [--wait] [--json]\nbawn firewall "
        "--remove",
        "As root in a container, let everything in it reach only the allowed hosts.", own,
        .takes_policy = true};
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status == 0 ? 0 : close_after_mistake(argc, argv);
    struct error err;
    if (find_conflict(&choices)) {
        error_set(&err, 0, "%s", find_conflict(&choices));
        (void)cli_fail(&err);
        return close_after_mistake(argc, argv);
    }
    if (choices.status)
        return show_status(&choices);
    if (!choices.remove)
        return start(&options, &choices);
    if (firewall_remove(&err) < 0)
        return cli_fail(&err);
    say_notice("the firewall is off");
    return 0;
}
