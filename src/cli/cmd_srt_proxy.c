#include "cli/cli.h"
#include "cli/srt_proxy.h"

const struct command command_srt_proxy = {
    .name = "srt-proxy",
    .summary = "Run only the proxy, and put every request to a decider",
    .main = srt_proxy_main,
    .is_program = true,
};
