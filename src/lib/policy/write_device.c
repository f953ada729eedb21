#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/write.h"

const char *const harmless_devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", NULL,
};

struct verdict verdict_device(const struct policy *policy, const char *path)
{
    const char *const *own =
        TEXTS("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/dev/ptmx", "/dev/pts");
    if (text_match(path, streq, harmless_devices))
        return verdict_allow(NULL, "the device is harmless");
    if (text_match(path, path_within, own))
        return verdict_allow(NULL, "inside, this names the sandbox's own stream or terminal");
    if (path_within(path, "/proc/sys"))
        return verdict_deny(NULL, "the machine's settings are read-only", KEY_NONE);
    if (path_within(path, "/proc"))
        return verdict_allow(NULL, "inside, /proc shows only the sandbox's processes");
    const struct rule *rule = write_rule_covering(policy, KEY_ALLOW_DEVICE, path);
    return rule ? verdict_allow(rule, "the device is listed")
                : verdict_deny(NULL, "the device is not listed", KEY_ALLOW_DEVICE);
}
