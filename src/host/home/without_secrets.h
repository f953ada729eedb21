/* A tool's settings less their secrets. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* Adds the settings in `text` to `out`, and returns how many values it withheld or changed. It
 * returns -1 and adds nothing if the text is not valid in its format, which is one of "ini" (a
 * setting on each line, as in .npmrc, pip.conf and Java's properties), "ssh", "git", "json",
 * "toml", "yaml" and "xml".
 *
 * A URL loses only its credentials, so that a tool keeps to its mirror. Comments are left out,
 * because people keep old tokens in them. A setting that names a variable, as ${NPM_TOKEN} does,
 * stays only if the policy lets that variable or a stand-in through, since Yarn and pnpm stop at
 * one that is not set. So the result depends on the policy's rules for variables. */
MUST_USE int without_secrets(const struct policy *policy, const char *format, const char *text,
                             size_t len, struct buf *out);
