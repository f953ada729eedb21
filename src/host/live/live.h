/* What can steer a run from outside: `bawn approve`, `bawn allow`, and a program at --control-fd.
 * docs/reference/embedding.md has the messages. */
#pragma once

#include "host/run/run.h"
#include "host/settings/settings.h"

struct live_setup {
    /* Borrowed. Under BASE_SRT each control line is a whole settings file, and gets no reply. */
    const struct settings_request *request;
    char *const *argv;
    int control_fd;          /* taken; it passed channel_check(). 0 for none */
    uint64_t ask_timeout_ms; /* 0 for the longest */
    /* NULL, or text for the "hello". With it, a run under BASE_SRT exchanges bawn's messages too.
     */
    const char *label;
    const struct error *failure; /* by the end, why the run failed */
};

/* Whether unlisted hosts are asked about. */
bool live_asks(const struct policy *policy);

struct live;

MUST_USE struct live *live_new(const struct live_setup *setup);
struct observer live_observer(struct live *live);
void live_free(struct live *live);
/* For a run that has no policy: the only message that its controller gets. */
void live_tell_failure(int control_fd, const struct error *failure);
