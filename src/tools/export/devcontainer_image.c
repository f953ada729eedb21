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

static const char settings[] =
    "COPY " DEVCONTAINER_POLICY " /etc/bawn/\n"
    "COPY " DEVCONTAINER_MANAGED " /etc/claude-code/\n"
    "# Running bawn shows at once whether it suits this image's processor and C library.\n"
    "RUN chmod -R 755 /usr/local/bin/bawn /usr/local/libexec/bawn \\\n"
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

static int add_program(const char *name, const char *path, struct export_result *result,
                       struct error *err)
{
    autobuf struct buf content = {0};
    if (read_file(AT_FDCWD, path, MOST_PROGRAM_BYTES, &content, err) < 0)
        return -1;
    export_add_file(result, name, 0777, &content);
    return 0;
}

/* What `bawn firewall` and `bawn verify` need besides bawn itself. */
static const char *const parts[] = {"bawn-gateway", "bawn-tools"};

static int add_programs(struct export_result *result, struct error *err)
{
    strv_add(&result->advice, "bawn/ holds this machine's build of bawn. For other kinds of "
                              "processor, or to commit no programs, use --bawn-image.");
    autofree char *launcher = self_launcher();
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        autofree char *name = path_join("bawn", parts[i]);
        autofree char *relative = path_join("libexec", name);
        autofree char *path = self_path(relative);
        if (add_program(name, path, result, err) < 0)
            return -1;
    }
    return add_program("bawn/bawn", launcher, result, err);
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
               "RUN npm install --global @anthropic-ai/claude-code@%s\n\n%s",
               image->base, packages, image->claude_version, account);
    autofree char *from =
        image->bawn_image ? xasprintf("--from=%s /usr/", image->bawn_image) : NULL;
    buf_printf(&text, "COPY %s%s/bawn /usr/local/bin/\n", from ? from : "", from ? "bin" : "bawn");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        buf_printf(&text, "COPY %s%sbawn/%s /usr/local/libexec/bawn/\n", from ? from : "",
                   from ? "libexec/" : "", parts[i]);
    buf_add_text(&text, settings);
    export_add_file(result, "Dockerfile", 0666, &text);
    return image->bawn_image ? 0 : add_programs(result, err);
}
