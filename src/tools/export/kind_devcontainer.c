/* bawn export devcontainer: Claude Code in a container that `bawn firewall` confines. */
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "tools/export/devcontainer.h"
#include "tools/export/portable.h"

#include <fcntl.h>

#define POLICY_FILE "firewall.json"
#define GUARD_FILE "guard.json"
#define WRAPPER_FILE "claude"
#define MANAGED_FILE "managed-settings.json"
#define USUAL_BASE "node:22-trixie"
#define USUAL_CLAUDE "2.1.358"

enum {
    OPTION_BASE,
    OPTION_CLAUDE,
    OPTION_BAWN,
};

enum {
    MOST_PROGRAM_BYTES = 256 << 20,
};

static const char *const parts[] = {"bin/bawn", "libexec/bawn", "share/bawn"};

static const char packages[] =
    "# nft, and the libraries of bawn. Add your own tools here: nobody inside can become root.\n"
    "RUN apt-get update \\\n"
    "    && apt-get install -y --no-install-recommends ca-certificates nftables \\\n"
    "        libevent-core-2.1-7 libjansson4 libnghttp2-14 libpcre2-8-0 libssl3 zlib1g \\\n"
    "    && rm -rf /var/lib/apt/lists/*\n\n";

static const char account[] =
    "# The image's own user 1000 gives way, and with it any right to use sudo.\n"
    "RUN if old=$(id -nu 1000 2>/dev/null); then userdel \"$old\"; fi \\\n"
    "    && useradd --create-home --uid 1000 --shell /bin/bash " DEVCONTAINER_USER " \\\n"
    "    && install -d -m 700 -o " DEVCONTAINER_USER " -g " DEVCONTAINER_USER
    " " DEVCONTAINER_CLAUDE_DIR "\n\n";

#define NPM_PREFIX "/usr/local/lib/claude"

static const char wrapper[] =
    "#!/bin/sh\n"
    "# Claude Code under bawn's guard: protected names, secret files, the rules for paths, and "
    "undo.\n"
    "[ -z \"${BAWN_SANDBOX-}\" ] || exec " NPM_PREFIX "/bin/claude \"$@\"\n"
    "exec /usr/local/bin/bawn run --profile claude --settings /etc/bawn/" POLICY_FILE " \\\n"
    "    --workspace " DEVCONTAINER_WORKSPACE " --settings /etc/bawn/" GUARD_FILE " -- " NPM_PREFIX
    "/bin/claude \"$@\"\n";

static const char guard[] = "COPY " GUARD_FILE " /etc/bawn/\n"
                            "COPY " WRAPPER_FILE " /usr/local/bin/\n"
                            "RUN chmod 755 /usr/local/bin/" WRAPPER_FILE "\n";

static const char settings[] =
    "COPY " POLICY_FILE " /etc/bawn/\n"
    "COPY " MANAGED_FILE " /etc/claude-code/\n"
    "# Running bawn shows at once whether it suits this image's processor and C library.\n"
    "RUN chmod -R 755 /usr/local/bin/bawn /usr/local/libexec/bawn /usr/local/share/bawn \\\n"
    "    && chmod -R u=rwX,go=rX /etc/bawn /etc/claude-code \\\n"
    "    && bawn --version\n\n"
    "# At each start, the firewall comes on or the container ends.\n"
    "ENTRYPOINT [\"/bin/sh\", \"-c\", \"cd / && /usr/local/bin/bawn firewall --settings "
    "/etc/bawn/" POLICY_FILE " && exec /bin/sleep infinity\"]\n";

/* A Dockerfile has no way to quote, so only what cannot be misread goes into it. */
static int check_version(const char *version, struct error *err)
{
    if (is_release_number(version))
        return 0;
    error_set(err, 0, "--claude-version: \"%s\" does not pin a release", version);
    return fail_with_fix(err, "give three numbers, as `claude --version` prints them");
}

/* Adds a file of this installation, or all that a directory holds. */
static int add_part(const char *relative, struct export_result *result, struct error *err)
{
    autofree char *path = streq(relative, parts[0]) ? self_launcher() : self_path(relative);
    autofree char *name = path_join("bawn", relative);
    autostrv struct strv entries = {0};
    autobuf struct buf content = {0};
    if (list_names(AT_FDCWD, path, &entries) < 0) {
        if (read_file(AT_FDCWD, path, MOST_PROGRAM_BYTES, &content, err) < 0)
            return -1;
        export_add_file(result, name, 0777, &content);
    }
    for_each_string (entry, &entries) {
        autofree char *below = path_join(relative, *entry);
        if (add_part(below, result, err) < 0)
            return -1;
    }
    return 0;
}

/* Adds the Dockerfile, and the programs that it copies. */
static int add_image(const struct export_request *request, bool has_guard,
                     struct export_result *result, struct error *err)
{
    const char *base = request->values[OPTION_BASE];
    const char *version = request->values[OPTION_CLAUDE];
    const char *bawn_image = request->values[OPTION_BAWN];
    if (export_check_image("--base-image", base, err) < 0 ||
        export_check_image("--bawn-image", bawn_image, err) < 0 || check_version(version, err) < 0)
        return -1;
    autobuf struct buf text = {0};
    buf_printf(&text,
               "# Written by `bawn export devcontainer`.\nFROM %s\nUSER root\n\n%s"
               "RUN npm install --global %s@anthropic-ai/claude-code@%s\n\n%s",
               base, packages, has_guard ? "--prefix " NPM_PREFIX " " : "", version, account);
    autofree char *from = bawn_image ? xasprintf("--from=%s /usr/", bawn_image) : NULL;
    for_each_in (part, parts)
        buf_printf(&text, "COPY %s%s /usr/local/%s\n", from ? from : "bawn/", *part, *part);
    if (has_guard) {
        autobuf struct buf script = {0};
        buf_add_text(&script, wrapper);
        export_add_file(result, WRAPPER_FILE, 0777, &script);
        buf_add_text(&text, guard);
    }
    buf_add_text(&text, settings);
    export_add_file(result, "Dockerfile", 0666, &text);
    if (bawn_image)
        return 0;
    strv_add(&result->advice, "bawn/ holds this machine's build of bawn. For other kinds of "
                              "processor, or to commit no programs, use --bawn-image.");
    for_each_in (part, parts) {
        if (add_part(*part, result, err) < 0)
            return -1;
    }
    return 0;
}

/* Claude Code's own sandbox needs user namespaces, which an engine withholds, so the container
 * stands in for it. Its updater would undo the pin. The denies bind only its own file tools. */
static json_t *managed_settings(void)
{
    return json_pack("{s:{ss ss} s:{s:[sss]}}", "env", "DISABLE_AUTOUPDATER", "1",
                     "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1", "permissions", "deny",
                     "Edit(/" DEVCONTAINER_WORKSPACE "/.devcontainer/**)",
                     "Edit(/" DEVCONTAINER_WORKSPACE "/.git/hooks/**)",
                     "Edit(/" DEVCONTAINER_WORKSPACE "/.git/config)");
}

static int make(const struct export_request *request, struct export_result *result,
                struct error *err)
{
    const struct policy *policy = request->policy;
    /* Under `bawn run`, the servers of `claude` would be out of the engine's reach. */
    bool has_guard = policy_is_guarded(policy) && !policy_get(policy, KEY_PUBLISH);
    export_add_document(result, "devcontainer.json", 0666, devcontainer_definition(policy, result));
    json_t *firewall = devcontainer_policy(policy, result, err);
    if (!firewall)
        return -1;
    export_add_document(result, POLICY_FILE, 0666, firewall);
    if (has_guard)
        export_add_document(result, GUARD_FILE, 0666,
                            export_settings(policy, export_guard_holds, NULL, result));
    export_add_document(result, MANAGED_FILE, 0666, managed_settings());
    if (add_image(request, has_guard, result, err) < 0)
        return -1;
    strv_add(
        &result->advice,
        has_guard
            ? "The command `claude` runs under bawn's guard, which does enforce protected names, "
              "secret files and the rules for paths. Other programs have only the container."
            : "With --publish or --allow-weaker guard, `claude` runs without bawn's guard.");
    strv_add(&result->advice, "Start it from your editor, or with `devcontainer up "
                              "--workspace-folder .`; then run `bawn verify --here` inside.");
    return 0;
}

const struct export_kind export_kind_devcontainer = {
    .name = "devcontainer",
    .summary = "a dev container for Claude Code, behind bawn's firewall",
    .directory = ".devcontainer",
    .options =
        {
            [OPTION_BASE] = {"--base-image", "IMAGE",
                             "build on this image, with apt and npm (default " USUAL_BASE ")",
                             USUAL_BASE},
            [OPTION_CLAUDE] = {"--claude-version", "VERSION",
                               "install this Claude Code (default " USUAL_CLAUDE ")", USUAL_CLAUDE},
            [OPTION_BAWN] = {"--bawn-image", "IMAGE", "take bawn from this image, not from here"},
        },
    .make = make,
};
