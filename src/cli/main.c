#include "cli/cli.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/confine/descriptors.h"

#define IN_LAUNCHER(function) function, false
#define IN_TOOLS(function) NULL, false
#define BY_NAME(function) function, true

static const struct command {
    const char *name;
    const char *summary;
    int (*main)(int argc, char **argv); /* NULL for one of bawn-tools */
    bool is_program;
} commands[] = {
#define COMMAND(function, name, place, summary) {name, summary, place(cmd_##function)},
#include "cli/commands.def"
#undef COMMAND
};

static const struct command *find(const char *name, bool is_program)
{
    for_each_in (command, commands) {
        if (command->is_program == is_program && streq(command->name, name))
            return command;
    }
    return NULL;
}

static int start(const struct command *command, int argc, char **argv)
{
    return command->main ? command->main(argc, argv) : cli_run_tool(argv);
}

static void print_usage(FILE *stream)
{
    (void)fputs("Usage: bawn COMMAND [OPTION...]\n"
                "       bawn [OPTION...] AGENT [ARG...]\n"
                "Limit the files and hosts that a coding agent, or a single command, can use.\n\n"
                "  bawn claude\n"
                "  bawn run --allow-host example.com -- curl https://example.com\n\n"
                "Commands:\n",
                stream);
    for_each_in (command, commands) {
        if (!command->is_program && command->summary)
            (void)fprintf(stream, "  %-10s%s\n", command->name, command->summary);
    }
    (void)fputs(
        "\n`bawn COMMAND --help` lists a command's options, `bawn --version` the version.\n",
        stream);
}

static int refuse_unknown(const char *typed)
{
    const char *names[ARRAY_LEN(commands)] = {0};
    size_t count = 0;
    for_each_in (command, commands) {
        if (!command->is_program && command->summary)
            names[count++] = command->name;
    }
    const char *nearest = text_suggest(typed, names, count);
    autofree char *guess = nearest ? xasprintf("did you mean `bawn %s`?", nearest) : NULL;
    const char *fix = "to sandbox a program, use `bawn run -- PROGRAM`; see `bawn --help`";
    if (typed[0] == '-')
        fix = "options follow the command, as in `bawn run OPTION... -- PROGRAM`";
    else if (streq(typed, "shell"))
        fix = "for a shell in the sandbox, use `bawn run -- bash`";
    return cli_refuse(guess ? guess : fix, "unknown command '%s'", typed);
}

int main(int argc, char **argv)
{
    if (argc < 1 || !descriptors_fill_standard())
        return EXIT_BAWN;
    const struct command *program = find(path_name(argv[0]), true);
    if (program)
        return program->main(argc, argv);
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAWN;
    }
    if (streq_any(argv[1], "--version", "-V", "version")) {
        (void)puts("bawn " BAWN_VERSION);
        return cli_finish(0);
    }
    bool help = streq_any(argv[1], "--help", "-h", "help");
    if (help && argc == 2) {
        print_usage(stdout);
        return cli_finish(0);
    }
    const char *name = argv[help ? 2 : 1];
    const struct command *command = find(name, false);
    if (!command && !help && cli_names_agent(argc, argv))
        return cli_run_agent(argc, argv);
    if (!command)
        return refuse_unknown(name);
    if (help)
        return start(command, 2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    return start(command, argc - 1, argv + 1);
}
