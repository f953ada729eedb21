#include "inside/guard/interlock.h"

#include "inside/guard/call.h"
#include "lib/base/hash.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

enum {
    /* Deeper directories share the range of their ancestor. The home counts as one level. */
    LEVELS = 5,
    LEVEL_BITS = 9,
    THREAD_BITS = 17,
    ALL_BITS = LEVELS * LEVEL_BITS + THREAD_BITS,
};

static struct flock range_of(const struct policy *policy, const char *path)
{
    /* A grant above the home must still cover what is in it. */
    if (path_within(policy->home, path))
        return (struct flock){.l_len = (off_t)1 << ALL_BITS};
    const char *in_home = path_below(path, policy->home);
    int bits = ALL_BITS - (in_home ? LEVEL_BITS : 0);
    uint64_t start = 0;
    for (const char *name = in_home ? in_home : path + 1; *name && bits > THREAD_BITS;) {
        size_t len = strcspn(name, "/");
        bits -= LEVEL_BITS;
        start |= (hash_bytes(HASH_START, name, len) >> 32) % (1U << LEVEL_BITS) << bits;
        name += len + (name[len] != '\0');
    }
    return (struct flock){.l_start = (off_t)start, .l_len = (off_t)1 << bits};
}

/* Nothing if no other sandbox can reach the path. */
static struct flock wanted_for(const struct call *call, const char *path)
{
    const struct policy *policy = call->guard->config.policy;
    const struct area *area = layout_find(&policy->layout, path);
    if (call->guard->config.interlock <= 0 || path[0] != '/' ||
        (area->kind == AREA_PRIVATE && !policy_covers(policy, KEY_ALLOW_WRITE, path)))
        return (struct flock){0};
    /* The work trees of a repository share their home. */
    bool kept = layout_keeps(&policy->layout, path);
    struct flock range = range_of(policy, kept ? policy->layout.store : path);
    if (!call->exclusive) {
        /* Workers share the descriptor, so their bytes must differ, and their thread ids do. */
        range.l_start += (off_t)((call->guard->interlock_base + (uint64_t)call->worker->thread) %
                                 (1U << THREAD_BITS));
        range.l_len = 1;
        return range;
    }
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(grant);
        struct flock whole = range_of(policy, base);
        if (!kept && path_within(path, base) && whole.l_len > range.l_len)
            range = whole;
    }
    return range;
}

static void take(struct call *call, struct flock range)
{
    interlock_release(call);
    call->interlock = range;
    call->interlock.l_type = F_WRLCK;
    if (TEMP_FAILURE_RETRY(fcntl(call->guard->config.interlock, F_OFD_SETLKW, &call->interlock)) <
        0)
        guard_abort(call->guard, "keep other sandboxes' renames out");
}

bool interlock_take(struct call *call, const char *path)
{
    struct flock wanted = wanted_for(call, path);
    const struct flock *held = &call->interlock;
    if (wanted.l_len == 0 || (wanted.l_start >= held->l_start &&
                              wanted.l_start + wanted.l_len <= held->l_start + held->l_len))
        return false;
    take(call, wanted);
    return true;
}

void interlock_take_all(struct call *call)
{
    if (call->guard->config.interlock > 0)
        take(call, (struct flock){.l_len = (off_t)1 << ALL_BITS});
}

void interlock_release(struct call *call)
{
    if (call->interlock.l_len == 0)
        return;
    call->interlock.l_type = F_UNLCK;
    (void)fcntl(call->guard->config.interlock, F_OFD_SETLK, &call->interlock);
    call->interlock.l_len = 0;
}
