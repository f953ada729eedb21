#include "cli/cli.h"
#include "cli/options.h"
#include "host/home/closed_view.h"
#include "host/settings/dirs.h"
#include "host/settings/known_workspaces.h"
#include "host/stage/stage.h"
#include "host/undo/store.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

#include <fcntl.h>
#include <sys/file.h>

struct collection {
    bool dry_run;
    bool force;
    json_t *gone; /* the workspaces that no longer exist, by their ids */
    bool failed;
    /* Since the last row of the table. */
    uint64_t bytes;
    uint64_t freed;
};

static void collect(struct collection *collection, const char *path, bool is_spare)
{
    uint64_t bytes = directory_bytes(path);
    autoclose int lock = is_spare ? open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    collection->bytes += bytes;
    /* A run holds a lock on its home. */
    if (lock < 0 || (flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK))
        return;
    if (!collection->dry_run && remove_tree(AT_FDCWD, path) < 0) {
        (void)cli_refuse("", "cannot remove %s: %s", path, strerror(errno));
        collection->failed = true;
        return;
    }
    collection->freed += bytes;
}

/* Each name in the directory starts with a workspace's id. */
static void collect_by_id(struct collection *collection, const char *directory)
{
    autostrv struct strv names = {0};
    (void)!list_names(AT_FDCWD, directory, &names);
    for_each_string (name, &names) {
        autofree char *path = path_join(directory, *name);
        autofree char *id =
            xstrndup(*name, strlen(*name) - (ends_with(*name, ".json") ? strlen(".json") : 0));
        collect(collection, path, json_object_get(collection->gone, id));
    }
}

static void collect_state(struct collection *collection, const char *name)
{
    autofree char *directory = settings_state_path(name);
    collect_by_id(collection, directory);
}

static void collect_agents(struct collection *collection)
{
    autofree char *data = directory_from("XDG_DATA_HOME", ".local/share");
    autofree char *agents = path_join(data, "bawn/agents");
    for_each_entry (entry, listing, agents) {
        autofree char *directory = path_join(agents, entry->d_name);
        collect_by_id(collection, directory);
    }
}

static void collect_undo(struct collection *collection)
{
    autokept struct kept_runs runs = {0};
    undo_store_list(NULL, &runs);
    autofree bool *old = undo_store_choose_old(&runs);
    for (size_t i = 0; i < runs.count; i++) {
        autofree char *directory = path_parent(runs.items[i].path);
        bool is_gone = json_object_get(collection->gone, path_name(directory));
        collect(collection, runs.items[i].path,
                old[i] || (is_gone && !kept_run_is_live(&runs.items[i])));
        if (!collection->dry_run)
            (void)rmdir(directory);
    }
}

static void print_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes / 1024;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
        size /= 1024;
    (void)printf("%9.1f %s", size, units[unit]);
}

static void print_row(struct collection *collection, const char *name)
{
    (void)printf("%-30s", name);
    print_size(collection->bytes);
    print_size(collection->freed);
    (void)putchar('\n');
    collection->bytes = collection->freed = 0;
}

/* A workspace that is gone may only have been moved. */
static void spare_recent(json_t *gone, struct strv *spared)
{
    const char *id = NULL;
    json_t *path = NULL;
    void *next = NULL;
    autofree char *stages = settings_state_path(STAGES_NAME);
    json_object_foreach_safe (gone, next, id, path) {
        autofree char *stage = path_join(stages, id);
        if (access(stage, F_OK) == 0 ||
            time(NULL) - known_workspaces_last_run(id) < UNDO_MOST_SECONDS) {
            strv_add(spared, json_string_value(path));
            (void)json_object_del(gone, id);
        }
    }
}

int cmd_gc(int argc, char **argv)
{
    struct collection collection = {0};
    const struct option_spec own[] = {
        {"--dry-run", NULL, "remove nothing", .on = &collection.dry_run},
        {"--force", NULL, "also for workspaces that were used lately, or have a stage",
         .on = &collection.force},
        {0}};
    const struct syntax syntax = {"bawn gc [--dry-run] [--force]",
                                  "Show how much bawn keeps. Remove what belongs to workspaces "
                                  "that are gone, and old undo data.",
                                  .own = own};
    autooptions struct options options = options_read(&syntax, argc, argv);
    struct error err;
    if (cli_require_outside("gc", &err) < 0)
        return cli_fail(&err);
    autojson json_t *gone = collection.gone = known_workspaces_gone();
    autostrv struct strv spared = {0};
    if (!collection.force)
        spare_recent(gone, &spared);
    (void)printf("%-30s%13s%13s\n", "", "size", collection.dry_run ? "to free" : "freed");
    collect_state(&collection, HOMES_NAME);
    print_row(&collection, "Homes and package caches");
    collect_agents(&collection);
    print_row(&collection, "Agents' state");
    collect_undo(&collection);
    print_row(&collection, "Earlier versions, for undo");
    collect_state(&collection, STAGES_NAME);
    print_row(&collection, "Stages");
    collect_state(&collection, "events");
    collect_state(&collection, RUNS_NAME "/allowed");
    print_row(&collection, "Event files and kept rules");
    const char *id = NULL;
    json_t *place = NULL;
    json_object_foreach (gone, id, place)
        cli_print_line("Gone: %s", json_string_value(place));
    for_each_string (path, &spared)
        cli_print(stdout, "Gone or moved, and kept without --force: ", *path, "\n");
    if (!collection.dry_run && !collection.failed)
        known_workspaces_forget(gone);
    return cli_finish(collection.failed ? EXIT_BAWN : 0);
}
