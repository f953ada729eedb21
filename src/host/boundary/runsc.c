#include "host/boundary/runsc.h"

#include "host/boundary/program.h"

const char *const runsc_capabilities[] = {"CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_NET_BIND_SERVICE",
                                          "CAP_SETUID",    "CAP_SETGID",  "CAP_SETFCAP",
                                          "CAP_SETPCAP",   NULL};

char *runsc_find(const struct policy *policy, struct error *err)
{
    char *program = program_find(policy, "runsc");
    if (!program) {
        error_set(err, 0, "gVisor's runsc is not on PATH");
        error_set_fix(err, "sudo apt install runsc");
    }
    return program;
}

struct guest_kind runsc_guest(uid_t uid, gid_t gid)
{
    return (struct guest_kind){.network = GUEST_NETWORK_NETSTACK,
                               .lacks_key_signals = true,
                               .shifts = true,
                               .uid = uid,
                               .gid = gid};
}
