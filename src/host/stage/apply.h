/* Moves staged changes into the workspace. Nothing about the layer is trusted: each change gets the
 * guard's verdict just before it is made, no link is followed and no program is run. The store must
 * be held (STORE_HOLD); a stage that ends up empty is removed. */
#pragma once

#include "host/stage/refusal.h"
#include "host/stage/store.h"
#include "lib/policy/policy.h"

struct apply_request {
    const struct policy *policy;
    struct strv paths; /* absolute; empty for every change */
    bool force;        /* also replace what the user has changed */
    /* May be NULL. `activity` is such as "copying"; `total` is 0 if there is nothing to count. */
    void (*show_progress)(void *context, const char *activity, size_t done, size_t total);
    void *context;
};

/* Zero-initialise it. */
struct apply_result {
    struct {
        size_t changed;
        struct refusals refusals;
        struct strv reported; /* applied files that may run outside later */
        struct strv notes;    /* sentences for the user */
    } steps;
    bool resumed;  /* an earlier apply was completed, and `paths` was not used */
    bool too_late; /* for a rollback: the apply was already final */
    bool stage_remains;
};

/* Refused paths stay in the stage, and are no failure. After a failure either the workspace is
 * untouched, or the error's fix says that this or stage_roll_back() must be called again. */
MUST_USE int stage_apply(struct store *store, const struct apply_request *request,
                         struct apply_result *result, struct error *err);
/* Undoes an apply that was cut short. The stage keeps every change. */
MUST_USE int stage_roll_back(struct store *store, const struct apply_request *request,
                             struct apply_result *result, struct error *err);
void apply_result_free(struct apply_result *result);

/* Throws away the changes at and beneath the absolute paths, and adds to those the sources of what
 * was moved there. Returns whether the stage still holds anything. */
MUST_USE int stage_discard(const struct store *store, struct strv *paths, struct error *err);
