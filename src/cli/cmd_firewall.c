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

/* Returns "on", "faulty", "closed" or "off", and explains it in `detail`. */
static const char *find_state(pid_t *pid, struct error *detail)
{
    *pid = state_daemon();
    if (*pid == 0 && status_check_closed(detail) < 0) {
        error_set(detail, 0, "it filters nothing here");
        return "off";
    }
    if (*pid == 0) {
        error_set(detail, 0, "no gateway runs, so nothing gets out");
        return "closed";
    }
    error_set(detail, 0, "only allowed hosts are reached");
    return status_check_confined(detail) == 0 ? "on" : "faulty";
}

static int show_status(const struct choices *choices)
{
    pid_t pid = 0;
    struct error detail;
    const char *name = NULL;
    int64_t until = now_ms() + WAIT_MS;
    while (!streq(name = find_state(&pid, &detail), "on") && choices->wait && now_ms() < until)
        (void)usleep(WAIT_STEP_US);
    bool is_on = streq(name, "on");
    if (choices->json) {
        autojson json_t *answer =
            json_pack("{ss so so ss}", "state", name, "detail", json_from_text(detail.text), "pid",
                      pid > 0 ? json_integer(pid) : json_null(), "log", FIREWALL_LOG);
        cli_print_json(answer);
    } else {
        (void)printf("The firewall is %s%s%s: %s.\n",
                     cli_colour(stdout, is_on ? COLOUR_GOOD : COLOUR_BAD), name,
                     cli_colour(stdout, COLOUR_PLAIN), detail.text);
        (void)puts(is_on ? "Refusals are logged in " FIREWALL_LOG "."
                         : "Root starts it with `bawn firewall`.");
    }
    return cli_finish(is_on ? 0 : 1);
}

static int report_closed(const struct firewall *firewall)
{
    if (firewall->closed)
        say_notice("the network is closed until a start succeeds, or `bawn firewall --remove`");
    return EXIT_BAWN;
}

static int start(const struct options *options, const struct choices *choices)
{
    struct firewall firewall = {0};
    autopolicy struct policy policy = {0};
    autostrv struct strv warnings = {0};
    struct error err;
    if (firewall_close(&firewall, choices->force, &err) < 0 ||
        options_load(options, &policy, &err) < 0 ||
        firewall_open(&firewall, &policy, choices->id, &warnings, &err) < 0) {
        (void)cli_fail(&err);
        return report_closed(&firewall);
    }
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
    struct firewall firewall = {0};
    struct error ignored; /* the mistake is what needs mending first */
    if (state_daemon() == 0)
        (void)!firewall_close(&firewall, false, &ignored);
    return report_closed(&firewall);
}

static int check_choices(const struct choices *choices)
{
    if (choices->status && choices->remove)
        return cli_refuse("", "give --status or --remove, not both");
    if ((choices->wait || choices->json) && !choices->status)
        return cli_refuse("", "--wait and --json go with --status");
    return 0;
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
    if (check_choices(&choices) != 0)
        return close_after_mistake(argc, argv);
    if (choices.status)
        return show_status(&choices);
    if (!choices.remove)
        return start(&options, &choices);
    struct error err;
    if (firewall_remove(&err) < 0)
        return cli_fail(&err);
    say_notice("the firewall is off");
    return 0;
}
