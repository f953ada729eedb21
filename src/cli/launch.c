#include "cli/launch.h"

#include "host/live/channel.h"
#include "lib/base/text.h"
#include "lib/policy/units.h"

#include <limits.h>
#include <unistd.h>

int cli_control_fd(const char *text, int *fd, struct error *err)
{
    uint64_t number = 0;
    if (!parse_uint(text, INT_MAX, &number) || number <= STDERR_FILENO)
        return fail(err, "--control-fd takes the number of a descriptor, 3 or more, not '%s'",
                    text);
    *fd = (int)number;
    return channel_check(*fd, err);
}

int cli_parse_idle(const char *text, uint64_t *idle_ms, struct error *err)
{
    *idle_ms = 0;
    return streq(text, "0") ? 0 : parse_duration(text, idle_ms, err);
}

const char *cli_shell(void)
{
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}
