/* What the parts of bawn-signer share. */
#pragma once

#include "lib/policy/policy.h"

/* It starts with these, and the launcher's environment. */
enum {
    SIGNER_CLIENT = 0,
    SIGNER_MESSAGES = 3, /* to the launcher */
    SIGNER_POLICY,
};

/* Each serves the client to its end. */
void serve_ssh_agent(const struct policy *policy);
void serve_request(const struct policy *policy);

/* Tells the launcher of a refusal. `remedy` may be KEY_NONE, and `hint` NULL. */
void signer_refuse(const char *target, const char *reason, enum key remedy, const char *hint);
