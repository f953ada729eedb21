/* bawn export devcontainer: Claude Code in a container that `bawn firewall` confines. */
#include "tools/export/devcontainer.h"
#include "tools/export/guard_settings.h"

#define USUAL_BASE "node:22-trixie"
#define USUAL_CLAUDE "2.1.358"

enum {
    OPTION_BASE,
    OPTION_CLAUDE,
    OPTION_BAWN,
};

static void add_document(struct export_result *result, const char *name, json_t *document)
{
    autobuf struct buf text = {0};
    export_add_json(&text, document);
    json_decref(document);
    export_add_file(result, name, 0666, &text);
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
    const struct devcontainer_image image = {export_value(request, OPTION_BASE, USUAL_BASE),
                                             export_value(request, OPTION_CLAUDE, USUAL_CLAUDE),
                                             export_value(request, OPTION_BAWN, NULL),
                                             devcontainer_has_guard(request->policy)};
    add_document(result, "devcontainer.json", devcontainer_definition(request->policy, result));
    json_t *firewall = devcontainer_policy(request->policy, result, err);
    if (!firewall)
        return -1;
    add_document(result, DEVCONTAINER_POLICY, firewall);
    if (image.has_guard)
        add_document(result, DEVCONTAINER_GUARD, guard_settings(request->policy, result));
    add_document(result, DEVCONTAINER_MANAGED, managed_settings());
    if (devcontainer_add_image(&image, result, err) < 0)
        return -1;
    strv_add(
        &result->advice,
        image.has_guard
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
                             "build on this image, with apt and npm (default " USUAL_BASE ")"},
            [OPTION_CLAUDE] = {"--claude-version", "VERSION",
                               "install this Claude Code (default " USUAL_CLAUDE ")"},
            [OPTION_BAWN] = {"--bawn-image", "IMAGE", "take bawn from this image, not from here"},
        },
    .make = make,
};
