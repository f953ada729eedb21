#include "inside/guest/engine_limits.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/cgroup/controller.h"
#include "lib/protocol/event.h"

#include <fcntl.h>

#define CGROUPS "/sys/fs/cgroup"

static bool is_unified(void)
{
    return access(CGROUPS "/cgroup.controllers", F_OK) == 0;
}

/* The file's first or second number. "max", -1 and a missing file mean no limit. */
static uint64_t number_in(const char *path, bool second)
{
    autobuf struct buf text = {0};
    struct error ignored;
    if (read_file(AT_FDCWD, path, 256, &text, &ignored) < 0)
        return UINT64_MAX;
    char *end = NULL;
    uint64_t number = strtoull(buf_text(&text), &end, 10);
    if (end == buf_text(&text))
        return UINT64_MAX;
    return second ? strtoull(end, NULL, 10) : number;
}

/* In the unit of the policy's rule. */
static uint64_t limit_in_force(enum key key)
{
    bool unified = is_unified();
    if (key == KEY_MEMORY)
        return number_in(unified ? CGROUPS "/memory.max" : CGROUPS "/memory/memory.limit_in_bytes",
                         false);
    if (key == KEY_PIDS)
        return number_in(unified ? CGROUPS "/pids.max" : CGROUPS "/pids/pids.max", false);
    uint64_t quota =
        number_in(unified ? CGROUPS "/cpu.max" : CGROUPS "/cpu/cpu.cfs_quota_us", false);
    uint64_t period =
        number_in(unified ? CGROUPS "/cpu.max" : CGROUPS "/cpu/cpu.cfs_period_us", unified);
    return quota > UINT32_MAX || period == 0 || period > UINT32_MAX ? UINT64_MAX
                                                                    : quota * 1000 / period;
}

int engine_limits_check(const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const struct rule *rule = policy_get(policy, CONTROLLERS[i].key);
        if (!rule || limit_in_force(rule->key) <= rule->number)
            continue;
        error_set(err, 0, "cannot enforce %s %s: the container engine ignored it",
                  key_flag(rule->key), rule->text);
        return fail_with_fix(err,
                             "a rootless engine needs cgroup v2, with the %s controller delegated "
                             "to your user",
                             CONTROLLERS[i].name);
    }
    return 0;
}

void engine_limits_report(const struct policy *policy, int events)
{
    bool unified = is_unified();
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const struct controller *controller = &CONTROLLERS[i];
        const struct rule *rule = policy_get(policy, controller->key);
        if (!rule || !controller->effect)
            continue;
        autofree char *path = xasprintf(CGROUPS "/%s", unified ? "" : controller->name);
        autoclose int directory = open(path, O_PATH | O_CLOEXEC);
        if (!cgroup_read_counter(&(struct cgroup){.directory = directory},
                                 controller->counter_files[unified], controller->counter_key))
            continue;
        autofree char *reason =
            xasprintf("%s (%s %s)", controller->effect, key_flag(rule->key), rule->text);
        event_send(events, event_failure("limit", "", reason));
    }
}
