/* Whether settings are wise. Findings name paths, keys and rules, and never a secret's value. */
#pragma once

#include "lib/policy/policy.h"
#include "tools/findings/findings.h"

/* Each may be NULL. The first two are then taken from the file's name and content. */
struct check_request {
    const char *format;         /* bawn, srt, claude, codex or devcontainer */
    const char *scope;          /* user, repository, flag or managed */
    const char *claude_version; /* such as 2.1.200 */
};

MUST_USE int check_request_validate(const struct check_request *request, struct error *err);

/* One file, as its own tool reads it. Fails only if it cannot be opened. */
MUST_USE int check_file(const char *path, const struct check_request *request,
                        struct findings *found, struct error *err);
/* A loaded policy, and the secrets that it leaves readable in the workspace. */
void check_policy(const struct policy *policy, const struct check_request *request,
                  struct findings *found);

/* Only the second half of that. Each finding about a secret has its path as `file`. */
void check_workspace(const struct policy *policy, struct findings *found);

/* Whether strangers are known, or likely, to be able to upload to a host that this matches. If so,
 * *host is that one. */
bool check_takes_uploads(const struct host_pattern *pattern, struct host *host);

/* A SARIF 2.1.0 log. Paths beneath `root` become relative to it. */
MUST_USE json_t *check_to_sarif(const struct findings *found, const char *root);
