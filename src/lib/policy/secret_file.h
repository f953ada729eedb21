/* Which files of a workspace may hold secrets, by name and by content. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

#include <stdbool.h>

enum secret_file {
    SECRET_FILE_NONE,
    /* These two are withheld whatever they hold. */
    SECRET_FILE_DOTENV,
    SECRET_FILE_WHOLE, /* such as Terraform's state or a key store */
    /* These only if they hold a secret. */
    SECRET_FILE_VARIABLES, /* a dotenv file by another name, such as prod.env */
    SECRET_FILE_SCRIPT,    /* direnv's .envrc */
    SECRET_FILE_NPMRC,
    SECRET_FILE_YARNRC,
    SECRET_FILE_TFVARS,
    SECRET_FILE_AGENT, /* settings in JSON, such as an agent's MCP servers */
    SECRET_FILE_KEY,
    SECRET_FILE_ACCOUNT, /* it may be a service account's key, or a cloud's sign-in */
};

/* How the first line of a copy starts, and how it does if something was left out. */
#define COPY_MARK "# bawn "
#define WITHHELD_MARK COPY_MARK "withheld "

/* A copy's first line from its mark on, or NULL. In JSON that is the first member. */
const char *secret_file_note(const char *copy);

/* By its name, or else by its directory. An editor's backup has the kind of its original. */
enum secret_file secret_file_kind(const char *path);
/* Changes with the names, so that what was kept of an earlier search is not used. */
uint64_t secret_file_names_digest(void);
/* Whether secret files are looked for at this path: in the workspace, and in the git directory that
 * it shares, where other work trees may lie too. */
bool secret_files_are_sought_at(const struct policy *policy, const char *path);
/* By the whole path alone, since a sandbox can change what a directory holds. */
bool is_named_as_git_directory(const struct policy *policy, const char *path);
/* For a whole path: whether it is the config of a repository. */
bool secret_file_is_git_config(const struct policy *policy, const char *path);
/* Whether it is named like a config or its backup, in a place that is named like a git directory.
 */
bool secret_file_may_back_up_config(const struct policy *policy, const char *path);
/* Such as .env.example. */
bool secret_file_is_example(const char *name);
/* For SECRET_FILE_KEY and SECRET_FILE_ACCOUNT. */
bool secret_file_has_key(enum secret_file kind, const char *name, const struct buf *content);
/* Whether a directory of this name holds only what a package manager or a tool put there. */
bool secret_file_skips_directory(const char *name);

/* The origin of the read rule that each withheld file gets when the policy is loaded. */
#define SECRET_FILE_RULE "untracked secret file"
bool secret_files_is_rule(const struct rule *rule);
/* Whether a real path is left to that default: no rule reopens it, hides it or masks it. */
bool secret_files_governs(const struct policy *policy, const char *real);
