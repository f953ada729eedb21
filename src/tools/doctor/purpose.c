#include "lib/base/choice.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "tools/doctor/doctor.h"

static const struct purpose purposes[] = {
    {"everyday", "native landlock", "", false,
     "the command can wreck the workspace, and send what it reads to any allowed host"},
    {"unattended", "native container", " --profile unattended", true,
     "what it reads can reach an allowed host, and what you apply from the stage runs outside "
     "later: read `bawn stage diff` first"},
    {"untrusted", "vm gvisor", " --ephemeral", false,
     "it can read the workspace, so allow no host and pass no secret"},
    {"team", "native container landlock", "", false,
     "only rules in /etc/bawn/managed.json bind everyone, and a user can start an agent without "
     "bawn: where that matters, use `bawn export`"},
};

static const struct {
    const char *boundary;
    const char *risk;
} wall_risks[] = {
    {"vm", "a flaw in QEMU or its file server leads out"},
    {"gvisor", "a flaw in gVisor leads out"},
    {NULL, "the kernel is shared, so a flaw in it leads out"},
};

const struct purpose *purpose_find(const char *name, struct error *err)
{
    autobuf struct buf names = {0};
    for (size_t i = 0; i < ARRAY_LEN(purposes); i++) {
        if (streq(name, purposes[i].name))
            return &purposes[i];
        buf_printf(&names, "%s ", purposes[i].name);
    }
    if (check_choice(name, names.data, err) < 0)
        error_prefix(err, "--for");
    return NULL;
}

void purpose_advise(const struct purpose *purpose, const struct strv *usable, struct advice *advice)
{
    autostrv struct strv wanted = {0};
    strv_split(&wanted, purpose->boundaries, " ");
    size_t best = 0;
    while (best < wanted.count && !strv_contains(usable, wanted.items[best]))
        best++;
    bool can_run = best < wanted.count;
    const char *name = wanted.items[can_run ? best : 0];
    size_t wall = 0;
    while (wall_risks[wall].boundary && !streq(wall_risks[wall].boundary, name))
        wall++;
    bool usual = streq(name, "native") || streq(name, "landlock");
    *advice = (struct advice){
        xstrdup(name),
        can_run,
        xasprintf("bawn run%s%s%s -- COMMAND", usual ? "" : " --boundary ", usual ? "" : name,
                  purpose->flags),
        xasprintf("%s; %s", wall_risks[wall].risk, purpose->risk),
    };
}

void advice_free(struct advice *advice)
{
    free(advice->boundary);
    free(advice->command);
    free(advice->risk);
}
