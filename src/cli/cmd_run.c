#include "cli/cli.h"
#include "cli/launch.h"
#include "host/live/live.h"
#include "host/live/questions.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/documents/document.h"
#include "lib/policy/units.h"

#include <limits.h>
#include <unistd.h>

static int read_idle(const char *text, const char *name, uint64_t *idle_ms, struct error *err)
{
    if (!name)
        return fail(err, "--idle needs --name");
    return cli_parse_idle(text, idle_ms, err) < 0 ? fail_within(err, "--idle") : 0;
}

static int read_request(const char *control, const char *patience, const char *name,
                        struct run_request *request, struct error *err)
{
    if (name && (request->learn || control || patience)) {
        error_set(err, 0, "--learn, --control-fd and --ask-timeout cannot be used with --name");
        return fail_with_fix(err, "leave out --name: a named sandbox outlives this command");
    }
    if (patience && parse_duration(patience, &request->ask_timeout_ms, err) < 0)
        return fail_within(err, "--ask-timeout");
    if (request->ask_timeout_ms > LONGEST_ASK_MS)
        return fail(err, "--ask-timeout is at most 2m");
    return control ? cli_control_fd(control, &request->control_fd, err) : 0;
}

static int read_settings(const char *text, const char *name, struct buf *document,
                         struct error *err)
{
    uint64_t number = 0;
    if (name || !parse_uint(text, INT_MAX, &number) || number <= STDERR_FILENO)
        return fail(err,
                    "--settings-fd takes the number of a descriptor, 3 or more, and no --name");
    autoclose int fd = (int)number;
    return read_all(fd, DOCUMENT_MOST_BYTES, document) < 0
               ? fail_errno(err, "cannot read --settings-fd %s", text)
               : 0;
}

static int run(int argc, char **argv, bool names_agent)
{
    const char *script = NULL;
    const char *name = NULL;
    const char *idle = NULL;
    const char *control = NULL;
    const char *patience = NULL;
    const char *settings = NULL;
    struct run_request request = {0};
    const struct option_spec own[] = {
        {"-c", "STRING", "run STRING with bash, or with sh where there is none", .value = &script},
        {"--name", "NAME", "share one sandbox with the other runs of this name", .value = &name},
        {"--idle", "DURATION", "end a named sandbox after this long without a command (15m)",
         .value = &idle},
        {"--learn", "FILE", "write the rules that would have allowed what was refused",
         .value = &request.learn},
        {"--ask-timeout", "DURATION", "take no answer for no after this long (2m)",
         .value = &patience},
        {"--control-fd", "N", "exchange questions, events and network rules with a program",
         .value = &control},
        {"--settings-fd", "N", "add the settings that this descriptor holds", .value = &settings},
        {0},
    };
    const struct syntax syntax = {
        "bawn run [OPTION...] [--] COMMAND [ARG...]\nbawn run [OPTION...] -c STRING",
        "Run a command that can write only to the workspace, sees only what it needs, and\n"
        "reaches only the hosts that are allowed.",
        own,
        .takes_policy = true,
        .ends_at_operand = true,
    };
    autooptions struct options options = {0};
    int status = 0;
    autostrv struct strv command = {0};
    struct error err;
    if (!options_parse(&syntax, argc, argv, &options, &status)) {
        if (status != 0 && control && cli_control_fd(control, &request.control_fd, &err) == 0)
            live_tell_failure(request.control_fd, &options.failure);
        return status;
    }
    if (!script && options.operands.count == 0)
        return cli_refuse("use `bawn run [OPTION...] -- COMMAND`, or -c STRING",
                          "no command to run");
    if (script) {
        strv_add(&command, cli_shell());
        strv_add(&command, "-c");
        strv_add(&command, script);
    }
    strv_extend(&command, options.operands.items);
    if (read_request(control, patience, name, &request, &err) < 0)
        return cli_fail(&err);
    const char *agent = names_agent && command.items ? command.items[0] : NULL;
    if (agent && (script || !settings_has_profile(agent)))
        return cli_refuse("options follow the command, as in `bawn run OPTION... -- PROGRAM`",
                          "'%s' is no profile's name", agent);
    if (agent && !strv_contains(&options.request.profiles, agent))
        strv_add(&options.request.profiles, agent);
    autobuf struct buf document = {0};
    if (settings && read_settings(settings, name, &document, &err) < 0)
        return cli_fail(&err);
    options.request.document = document.data;
    uint64_t idle_ms = DEFAULT_IDLE_MS;
    if (idle && read_idle(idle, name, &idle_ms, &err) < 0)
        return cli_fail(&err);
    if (name)
        return join_requested(&(struct join){&options.request, name, command.items, idle_ms});
    request.settings = &options.request;
    request.argv = command.items;
    return run_requested(&request);
}

int cmd_run(int argc, char **argv)
{
    return run(argc, argv, false);
}

bool cli_names_agent(int argc, char **argv)
{
    for (int i = 1; i < (argv[1][0] == '-' ? argc : 2); i++) {
        if (settings_has_profile(argv[i]))
            return true;
    }
    return false;
}

int cli_run_agent(int argc, char **argv)
{
    argv[0] = (char[]){"run"};
    return run(argc, argv, true);
}
