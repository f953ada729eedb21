/* bawn-tools COMMAND [ARG...]: the commands that bin/bawn passes on. No run loads this program. */
#include "cli/cli.h"
#include "cli/srt_proxy.h"
#include "lib/base/text.h"
#include "lib/confine/descriptors.h"

#include <sys/prctl.h>

#define IN_LAUNCHER(function) NULL
#define IN_TOOLS(function) function
#define BY_NAME(function) NULL

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
} commands[] = {
#define COMMAND(function, name, place, summary) {name, place(cmd_##function)},
#include "cli/commands.def"
#undef COMMAND
    {SRT_PROXY_COMMAND, srt_proxy_main},
};

int main(int argc, char **argv)
{
    (void)prctl(PR_SET_NAME, "bawn"); /* for ps and pkill */
    for (size_t i = 0; argc > 1 && i < ARRAY_LEN(commands); i++) {
        if (commands[i].main && streq(commands[i].name, argv[1]))
            return descriptors_fill_standard() ? commands[i].main(argc - 1, argv + 1) : EXIT_BAWN;
    }
    say_notice("only bawn starts this program");
    return EXIT_BAWN;
}
