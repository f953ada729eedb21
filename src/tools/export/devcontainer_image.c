#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "tools/export/devcontainer.h"

#include <fcntl.h>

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
    "exec /usr/local/bin/bawn run --profile claude --settings /etc/bawn/" DEVCONTAINER_POLICY
    " \\\n"
    "    --workspace " DEVCONTAINER_WORKSPACE " --settings /etc/bawn/" DEVCONTAINER_GUARD
    " -- " NPM_PREFIX "/bin/claude \"$@\"\n";

static const char guard[] = "COPY " DEVCONTAINER_GUARD " /etc/bawn/\n"
                            "COPY " DEVCONTAINER_WRAPPER " /usr/local/bin/\n"
                            "RUN chmod 755 /usr/local/bin/" DEVCONTAINER_WRAPPER "\n";

static const char settings[] =
    "COPY " DEVCONTAINER_POLICY " /etc/bawn/\n"
    "COPY " DEVCONTAINER_MANAGED " /etc/claude-code/\n"
    "# Running bawn shows at once whether it suits this image's processor and C library.\n"
    "RUN chmod -R 755 /usr/local/bin/bawn /usr/local/libexec/bawn /usr/local/share/bawn \\\n"
    "    && chmod -R u=rwX,go=rX /etc/bawn /etc/claude-code \\\n"
    "    && bawn --version\n\n"
    "# At each start, the firewall comes on or the container ends.\n"
    "ENTRYPOINT [\"/bin/sh\", \"-c\", \"cd / && /usr/local/bin/bawn firewall --settings "
    "/etc/bawn/" DEVCONTAINER_POLICY " && exec /bin/sleep infinity\"]\n";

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

static int add_programs(struct export_result *result, struct error *err)
{
    strv_add(&result->advice, "bawn/ holds this machine's build of bawn. For other kinds of "
                              "processor, or to commit no programs, use --bawn-image.");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        if (add_part(parts[i], result, err) < 0)
            return -1;
    }
    return 0;
}

int devcontainer_add_image(const struct devcontainer_image *image, struct export_result *result,
                           struct error *err)
{
    if (export_check_image("--base-image", image->base, err) < 0 ||
        export_check_image("--bawn-image", image->bawn_image, err) < 0 ||
        check_version(image->claude_version, err) < 0)
        return -1;
    autobuf struct buf text = {0};
    buf_printf(&text,
               "# Written by `bawn export devcontainer`.\nFROM %s\nUSER root\n\n%s"
               "RUN npm install --global %s@anthropic-ai/claude-code@%s\n\n%s",
               image->base, packages, image->has_guard ? "--prefix " NPM_PREFIX " " : "",
               image->claude_version, account);
    autofree char *from =
        image->bawn_image ? xasprintf("--from=%s /usr/", image->bawn_image) : NULL;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        buf_printf(&text, "COPY %s%s /usr/local/%s\n", from ? from : "bawn/", parts[i], parts[i]);
    if (image->has_guard) {
        autobuf struct buf script = {0};
        buf_add_text(&script, wrapper);
        export_add_file(result, DEVCONTAINER_WRAPPER, 0777, &script);
        buf_add_text(&text, guard);
    }
    buf_add_text(&text, settings);
    export_add_file(result, "Dockerfile", 0666, &text);
    return image->bawn_image ? 0 : add_programs(result, err);
}
