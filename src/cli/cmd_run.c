#include "base/text.h"
#include "cli/cli.h"
#include "cli/launch.h"
#include "live/questions.h"
#include "policy/units.h"
#include "sandbox/spawner.h"

#include <unistd.h>

static int choose_command(const char *script, const struct strv *operands, struct strv *command,
                          struct error *err)
{
    if (!script && operands->count == 0) {
        error_set(err, 0, "no command to run");
        return fail_with_fix(err, "use `bawn run [OPTION...] -- COMMAND`, or -c STRING");
    }
    if (script) {
        strv_add(command, cli_shell());
        strv_add(command, "-c");
        strv_add(command, script);
    }
    for_each_string (operand, operands)
        strv_add(command, *operand);
    return 0;
}

static int read_idle(const char *text, const char *name, uint64_t *idle_ms, struct error *err)
{
    if (!name)
        return fail(err, "--idle needs --name");
    return cli_parse_idle(text, idle_ms, err) < 0 ? fail_within(err, "--idle") : 0;
}

static int read_extras(const char *control, const char *patience, const char *name,
                       struct launch_extras *extras, struct error *err)
{
    if (name && (extras->learn || control || patience)) {
        error_set(err, 0, "--learn, --control-fd and --ask-timeout cannot be used with --name");
        return fail_with_fix(err, "leave out --name: a named sandbox outlives this command");
    }
    if (patience && parse_duration(patience, &extras->ask_timeout_ms, err) < 0)
        return fail_within(err, "--ask-timeout");
    if (extras->ask_timeout_ms > LONGEST_ASK_MS)
        return fail(err, "--ask-timeout is at most 2m");
    return control ? cli_control_fd(control, &extras->control_fd, err) : 0;
}

static int run_main(int argc, char **argv)
{
    if (argc == 2 && streq(argv[1], SPAWNER_FLAG))
        return spawner_main();
    const char *script = NULL;
    const char *name = NULL;
    const char *idle = NULL;
    const char *control = NULL;
    const char *patience = NULL;
    struct launch_extras extras = {0};
    const struct option_spec own[] = {
        {"-c", "STRING", "run STRING with bash, or with sh where there is none", .value = &script},
        {"--name", "NAME", "share one sandbox with the other runs of this name", .value = &name},
        {"--idle", "DURATION", "end a named sandbox after this long without a command (15m)",
         .value = &idle},
        {"--learn", "FILE", "write the rules that would have allowed what was refused",
         .value = &extras.learn},
        {"--ask-timeout", "DURATION", "take no answer for no after this long (2m)",
         .value = &patience},
        {"--control-fd", "N", "exchange questions, events and network rules with a program",
         .value = &control},
        {0},
    };
    const struct syntax syntax = {
        "bawn run [OPTION...] [--] COMMAND [ARG...]\nbawn run [OPTION...] -c STRING",
        "Run a command that can write only to the workspace, sees only what it needs, and\n"
        "reaches only the hosts that are allowed.",
        own,
        .takes_policy = true,
        .takes_operands = true,
        .ends_at_operand = true,
    };
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    autostrv struct strv command = {0};
    struct error err;
    if (choose_command(script, &options.operands, &command, &err) < 0 ||
        read_extras(control, patience, name, &extras, &err) < 0)
        return cli_fail(&err);
    uint64_t idle_ms = DEFAULT_IDLE_MS;
    if (idle && read_idle(idle, name, &idle_ms, &err) < 0)
        return cli_fail(&err);
    if (name)
        return cli_launch_named(&options, name, idle_ms, command.items);
    return cli_launch_with(&options, (struct run){.argv = command.items}, &extras);
}

const struct command command_run = {"run", "run a command in the sandbox", run_main, false};
