/* The files of /etc that must read differently inside, so that names and users resolve there. */
#pragma once

#include "policy/policy.h"

#define RESOLVER_ADDRESS "127.0.0.1"

struct system_file {
    char *path;
    char *content;
};

struct system_files {
    struct system_file *files;
    size_t count;
};

/* Call it outside: a directory service cannot be asked from within the sandbox. */
void system_files_make(const struct policy *policy, struct system_files *files);
void system_files_free(struct system_files *files);
