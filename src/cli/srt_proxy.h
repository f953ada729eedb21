/* `srt proxy`: the gateway alone, with every request put to an external decider. */
#pragma once

/* argv[0] is "proxy". Returns 0 after a stop, 1 for a failed start and 2 for a mistake in usage. */
int srt_proxy_main(int argc, char **argv);
