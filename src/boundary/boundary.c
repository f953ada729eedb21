#include "boundary/boundary.h"

#include "base/text.h"
#include "sandbox/native.h"

static const struct boundary boundaries[] = {
    {"native", native_start},
};

const struct boundary *boundary_choose(const struct policy *policy, struct error *err)
{
    const struct rule *asked = policy_get(policy, KEY_BOUNDARY);
    for (size_t i = 0; i < ARRAY_LEN(boundaries); i++) {
        if (!asked || streq(asked->text, boundaries[i].name))
            return &boundaries[i];
    }
    error_set(err, 0, "this build has no boundary called %s", asked->text);
    error_set_fix(err, "use --boundary native");
    return NULL;
}
