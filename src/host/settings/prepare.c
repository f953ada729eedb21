/* What a run needs on disk before it starts. */
#include "host/settings/dirs.h"
#include "host/settings/known_workspaces.h"
#include "host/settings/loader.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <time.h>

char *automatic_events_path(const struct policy *policy)
{
    char stamp[sizeof "20000101T000000Z"] = "";
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now))
        (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &now);
    autofree char *id = settings_workspace_id(policy_place(policy));
    autofree char *relative = xasprintf("events/%s/%s-%d.jsonl", id, stamp, (int)getpid());
    return settings_state_path(relative);
}

void settings_prepare_run(struct policy *policy)
{
    if (!policy->as_srt)
        known_workspaces_add(policy_place(policy));
    secret_files_record(policy);
    agents_prepare(policy);
    const struct rule *events = policy_get(policy, KEY_EVENTS);
    if (!events)
        return;
    autofree char *automatic = settings_state_path("events");
    autofree char *directory = path_parent(events->text);
    struct error err;
    if (path_within(directory, automatic) && make_directories(directory, 0700, &err) < 0)
        add_note(&policy->warnings, "%s", err.text);
}
