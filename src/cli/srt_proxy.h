/* `srt proxy`: the gateway alone, with every request put to an external decider. */
#pragma once

/* Its name for bawn-tools. */
#define SRT_PROXY_COMMAND "srt-proxy"

/* Returns 0 after a stop, 1 for a failed start and 2 for a mistake in usage. */
int srt_proxy_main(int argc, char **argv);
