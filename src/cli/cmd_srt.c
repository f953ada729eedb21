/* bawn under the name srt: the command line of sandbox-runtime. */
#include "cli/cli.h"
#include "cli/launch.h"
#include "cli/srt_proxy.h"
#include "host/settings/srt_defaults.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"

#include <sys/socket.h>
#include <sys/stat.h>

/* The release that this stands in for; what follows the plus is build metadata to semver. */
#define SRT_VERSION "0.0.84+bawn." BAWN_VERSION

enum {
    EXIT_SRT = 1,
};

static const char usage[] =
    "Usage: srt [OPTION...] [--] COMMAND [ARG...]\n"
    "       srt [OPTION...] -c STRING\n"
    "       srt proxy OPTION...\n"
    "Run a command in a sandbox. This is bawn, standing in for sandbox-runtime.\n\n"
    "  -s, --settings FILE  read this in place of ~/.srt-settings.json\n"
    "  -c STRING            run STRING with bash\n"
    "  --control-fd N       read new settings from this descriptor, one JSON object a line\n"
    "  -d, --debug          list what was refused when the command ends\n"
    "  -V, --version        print the version\n"
    "  -h, --help           print this\n";

struct arguments {
    const char *settings;
    const char *script;
    const char *control;
    /* These are for bawn/srt of the npm package. */
    const char *document;
    const char *manager; /* PID:PATH */
    const char *label;
    bool only_checks;
    bool debug;
    const char *text; /* to print in place of a run */
    bool separated;   /* by -- */
    char **words;     /* ends in NULL */
};

static int refuse(const struct error *err)
{
    (void)cli_fail(err);
    return EXIT_SRT;
}

/* Returns 1 if the next words are this option, having moved past its value. */
static int take_value(struct arguments *arguments, const char *flag, const char **value,
                      struct error *err)
{
    const char *word = *arguments->words;
    if (!starts_with(word, flag))
        return 0;
    const char *rest = word + strlen(flag);
    bool is_long = flag[1] == '-';
    if (is_long && *rest && *rest != '=')
        return 0;
    *value = *rest ? rest + is_long : *++arguments->words;
    return *value ? 1 : fail(err, "%s needs a value", flag);
}

static int take_option(struct arguments *arguments, struct error *err)
{
    const struct {
        const char *flag;
        const char **value;
    } valued[] = {{"--settings", &arguments->settings},
                  {"-s", &arguments->settings},
                  {"-c", &arguments->script},
                  {"--control-fd", &arguments->control},
                  {"--settings-json", &arguments->document},
                  {"--manager", &arguments->manager},
                  {"--label", &arguments->label}};
    char *word = *arguments->words;
    /* Short options can be run together, as in -dc. */
    for (; starts_with(word, "-d") && word[2] && word[2] != '-'; arguments->debug = true)
        memmove(word + 1, word + 2, strlen(word + 1));
    for_each_in (option, valued) {
        int taken = take_value(arguments, option->flag, option->value, err);
        if (taken != 0)
            return taken;
    }
    if (streq_any(word, "-d", "--debug"))
        arguments->debug = true;
    else if (streq(word, "--check"))
        arguments->only_checks = true;
    else if (streq_any(word, "-h", "--help"))
        arguments->text = usage;
    else if (streq_any(word, "-V", "--version"))
        arguments->text = SRT_VERSION "\n";
    else
        return fail(err, "unknown option %s; see `srt --help`", word);
    return 0;
}

static bool is_named(const char *word, const char *flag)
{
    return starts_with(word, flag) && strchr("=", word[strlen(flag)]);
}

/* sandbox-runtime takes its options after the command too. Passing one of these on in silence
 * would run the command under other rules than were meant. */
static int refuse_late_options(char *const *words, struct error *err)
{
    for (; *words && !streq(*words, "--"); words++) {
        if (is_named(*words, "--settings") || is_named(*words, "--control-fd") ||
            (streq(*words, "-s") && words[1] && ends_with(words[1], ".json") &&
             access(words[1], F_OK) == 0)) {
            error_set(err, 0, "%s after the command could be srt's or the command's", *words);
            return fail_with_fix(err, "write `srt [OPTION...] -- COMMAND [ARG...]`");
        }
    }
    return 0;
}

static int parse(struct arguments *arguments, struct error *err)
{
    for (; *arguments->words && **arguments->words == '-' && !arguments->separated;
         arguments->words++) {
        arguments->separated = streq(*arguments->words, "--");
        if (!arguments->separated && take_option(arguments, err) < 0)
            return -1;
        if (arguments->text)
            return 0;
    }
    const char *first = *arguments->words;
    if (!first && !arguments->script && !arguments->only_checks)
        return fail(err, "no command specified; use -c STRING, or give a command");
    if (!first || arguments->separated)
        return 0;
    if (streq_any(first, "windows-install", "windows-uninstall"))
        return fail(err, "%s is for Windows", first);
    return streq(first, "proxy") ? 0 : refuse_late_options(arguments->words, err);
}

/* Through the shell, whose builtins are commands too, but with each word as it came. One word that
 * holds a space and names no file is a command line. */
static void build_command(const struct arguments *arguments, struct strv *command)
{
    char *const *words = arguments->words;
    strv_add(command, cli_shell());
    strv_add(command, "-c");
    if (arguments->script) {
        strv_add(command, arguments->script);
    } else if (!words[1] && strchr(words[0], ' ') && access(words[0], F_OK) < 0) {
        strv_add(command, *words++);
    } else {
        strv_add(command, "\"$@\"");
        strv_add(command, command->items[0]);
    }
    strv_extend(command, words);
}

/* A sandbox that can write in /tmp could put its own socket there, so the process must match. */
static int connect_manager(const char *text, int *fd, struct error *err)
{
    char *path = NULL;
    long process = strtol(text, &path, 10);
    struct sockaddr_un address;
    struct ucred peer = {0};
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*path == ':' &&
        connect(*fd, (struct sockaddr *)&address, unix_address(path + 1, &address)) == 0 &&
        getsockopt(*fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid == process)
        return 0;
    error_set(err, 0, "the SandboxManager that wrapped this command is gone, or was reset");
    return fail_with_fix(err, "wrap the command again");
}

static int launch(const struct arguments *arguments)
{
    struct run_request request = {.failure_status = EXIT_SRT, .label = arguments->label};
    struct error err;
    if (arguments->control && cli_control_fd(arguments->control, &request.control_fd, &err) < 0)
        return refuse(&err);
    if (arguments->manager && connect_manager(arguments->manager, &request.control_fd, &err) < 0)
        return refuse(&err);
    autooptions struct options options = {
        .request = {BASE_SRT, .takes_no_flags = true, .document = arguments->document}};
    autofree char *usual = srt_settings_path();
    struct stat status;
    if (arguments->settings)
        strv_add(&options.request.files, arguments->settings);
    else if (!arguments->document &&
             (lstat(usual, &status) == 0 || (errno != ENOENT && errno != ENOTDIR)))
        strv_add(&options.request.files, usual);
    const char *debug = getenv("SRT_DEBUG");
    if (!arguments->debug && !(debug && *debug))
        settings_request_add(&options.request, KEY_QUIET, "true");
    autopolicy struct policy policy = {0};
    if (arguments->only_checks)
        return settings_load(&options.request, &policy, &err) < 0 ? refuse(&err) : 0;
    autostrv struct strv command = {0};
    build_command(arguments, &command);
    request.settings = &options.request;
    request.argv = command.items;
    return run_requested(&request);
}

int cmd_srt(int argc, char **argv)
{
    struct arguments arguments = {.words = argv + 1};
    struct error err;
    if (parse(&arguments, &err) < 0)
        return refuse(&err);
    if (arguments.text) {
        (void)fputs(arguments.text, stdout);
        return cli_finish(0) == 0 ? 0 : EXIT_SRT;
    }
    if (argc < 2 || !*arguments.words || !streq(*arguments.words, "proxy") || arguments.separated)
        return launch(&arguments);
    *arguments.words = (char[]){SRT_PROXY_COMMAND};
    return cli_run_tool(arguments.words);
}
