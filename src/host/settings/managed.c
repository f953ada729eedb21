/* Reads the organisation's policy. */
#include "host/settings/formats/formats.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>

int list_drop_ins(const char *directory, struct strv *paths, struct error *err)
{
    autofree char *followed = path_join(directory, ".");
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, followed, &names) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", directory);
    for_each_string (name, &names) {
        if (**name != '.' && ends_with(*name, ".json"))
            strv_add_owned(paths, path_join(directory, *name));
    }
    return 0;
}

static int read_files(struct loader *loader, const char *directory, struct error *err)
{
    autofree char *drop_ins = path_join(directory, "managed.d");
    autostrv struct strv paths = {0};
    strv_add_owned(&paths, path_join(directory, "managed.json"));
    if (list_drop_ins(drop_ins, &paths, err) < 0)
        return -1;
    for_each_string (path, &paths) {
        struct source source = {loader, LAYER_MANAGED, .file = *path};
        autodocument struct document document = {0};
        int found = source_open(&source, DOCUMENT_MANAGED, &document, err);
        if (found < 0 || (found > 0 && bawn_format_read(&source, err) < 0))
            return -1;
    }
    return 0;
}

int managed_read(struct loader *loader, struct error *err)
{
    autofree char *directory = path_join(loader->etc, "bawn");
    bool absent = false;
    autofree char *real = resolve_path(&loader->resolver, directory, &absent);
    char first;
    if (absent && (streq(real, directory) || readlink(directory, &first, 1) < 0))
        return 0;
    if (absent)
        error_set(err, 0, "%s is a link to nothing", directory);
    else if (read_files(loader, directory, err) == 0)
        return 0;
    if (err->fix[0] == '\0')
        error_set_fix(err, "ask your administrator: nothing runs until the managed settings load");
    return -1;
}
