#include "tools/firewall/targets.h"

#include <stdlib.h>

/* These go into a script for nft. */
static void check_ranges(const struct strv *ranges)
{
    for_each_string (range, ranges) {
        if ((*range)[strspn(*range, "0123456789abcdef.:/")] != '\0')
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autopolicy struct policy policy = {0};
    struct rule rule = {0};
    struct error err;
    if (rule_parse(KEY_ALLOW_HOST, "*.test", &rule, &err) < 0)
        abort();
    policy_add(&policy, &rule);
    struct targets targets = {0};
    autostrv struct strv servers = {0};
    targets_add_hosts(&targets, &policy, cursor_over(data, size));
    targets_name_servers(cursor_over(data, size), &servers);
    check_ranges(&targets.ipv4);
    check_ranges(&targets.ipv6);
    check_ranges(&servers);
    targets_free(&targets);
    return 0;
}
