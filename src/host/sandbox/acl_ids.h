/* The launcher's half of inside/guard/acl.h. */
#pragma once

#include "lib/protocol/msg.h"

/* Sets the list of MSG_ACL on the target, with the ids that the model's list has out here. */
void acl_answer(const struct msg *msg);
