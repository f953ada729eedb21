/* What is left of one value in a tool's settings. */
#pragma once

#include "lib/documents/parsers/parsers.h"
#include "lib/policy/policy.h"

struct secret_filter {
    struct value_filter base;
    const struct policy *policy;
    int withheld; /* values that were left out or changed */
};

struct secret_filter secret_filter_new(const struct policy *policy);
