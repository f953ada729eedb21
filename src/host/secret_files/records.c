#include "host/secret_files/records.h"

#include "host/secret_files/scan.h"
#include "host/settings/dirs.h"
#include "host/settings/record.h"
#include "lib/base/digest.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    MOST_RECORD_BYTES = 64 << 20,
    MOST_OWN_FILE_BYTES = 256 << 20,
    /* Beyond this the older half goes, and those files are withheld again. */
    MOST_OWN_RECORD_BYTES = 1 << 20,
};

char *secret_record_path(const char *workspace, const char *ending)
{
    autofree char *id = settings_workspace_id(workspace);
    autofree char *relative = xasprintf("hidden/%s%s", id, ending);
    return settings_state_path(relative);
}

void withheld_record_read(const char *workspace, json_t *paths)
{
    autofree char *path = secret_record_path(workspace, ".v1");
    autobuf struct buf record = {0};
    (void)read_regular(path, MOST_RECORD_BYTES, &record);
    for (size_t at = 0; at < record.len; at += strlen(record.data + at) + 1) {
        autofree char *withheld = path_join(workspace, record.data + at);
        set_add(paths, withheld);
    }
}

static void add_entry(const char *workspace, const char *path, struct buf *record)
{
    const char *relative = path_below(path, workspace);
    if (relative)
        buf_add(record, relative, strlen(relative) + 1);
}

static const char *owner_of_record(const struct policy *policy, const char *path)
{
    return policy->shared_git && !path_within(path, policy->workspace) ? policy->shared_git
                                                                       : policy->workspace;
}

static int add_to_record(const struct policy *policy, const char *workspace,
                         const struct strv *paths, struct error *err)
{
    autojson json_t *known = json_object();
    autobuf struct buf fresh = {0};
    withheld_record_read(workspace, known);
    for_each_string (path, paths) {
        if (owner_of_record(policy, *path) == workspace && !secret_scan_is_config(policy, *path) &&
            set_add(known, *path))
            add_entry(workspace, *path, &fresh);
    }
    autofree char *file = secret_record_path(workspace, ".v1");
    return fresh.len > 0 ? record_append(file, &fresh, err) : 0;
}

int withheld_record_add(const struct policy *policy, const struct strv *paths, struct error *err)
{
    if (policy->shared_git && add_to_record(policy, policy->shared_git, paths, err) < 0)
        return -1;
    return add_to_record(policy, policy->workspace, paths, err);
}

void withheld_record_forget(const struct policy *policy, const char *path)
{
    const char *workspace = owner_of_record(policy, path);
    autojson json_t *known = json_object();
    autofree char *file = secret_record_path(workspace, ".v1");
    struct stat status;
    withheld_record_read(workspace, known);
    if (json_object_del(known, path) < 0 || stat(file, &status) < 0 || status.st_uid != geteuid())
        return;
    autobuf struct buf kept = {0};
    for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at))
        add_entry(workspace, json_object_iter_key(at), &kept);
    struct error ignored; /* git is then asked again next time */
    (void)!replace_file(file, kept.data, kept.len, 0600, &ignored);
}

/* The file's line of the record, after a newline; or NULL. */
static char *own_line(const char *real)
{
    autobuf struct buf content = {0};
    if (!read_real_file(real, MOST_OWN_FILE_BYTES, &content))
        return NULL;
    size_t size = content.len;
    char digest[DIGEST_HEX_SIZE];
    buf_add_text(&content, path_name(real));
    digest_hex(content.data, content.len, digest);
    return xasprintf("\n%zu %s\n", size, digest);
}

bool own_record_holds(const char *workspace, struct buf *record, const char *real)
{
    if (!record->data) {
        autofree char *file = secret_record_path(workspace, ".own.v1");
        buf_add_char(record, '\n');
        (void)read_regular(file, MOST_RECORD_BYTES, record);
    }
    struct stat status;
    if (record->len == 1 || lstat(real, &status) < 0)
        return false;
    autofree char *size = xasprintf("\n%jd ", (intmax_t)status.st_size);
    autofree char *line = strstr(record->data, size) ? own_line(real) : NULL;
    return line && strstr(record->data, line);
}

void own_record_add(const char *workspace, const char *real)
{
    autobuf struct buf record = {0};
    autofree char *line = own_record_holds(workspace, &record, real) ? NULL : own_line(real);
    autofree char *file = secret_record_path(workspace, ".own.v1");
    struct error ignored; /* the file is then withheld, which is safe */
    if (!line)
        return;
    if (record.len > MOST_OWN_RECORD_BYTES) {
        const char *kept = strchrnul(record.data + record.len / 2, '\n');
        (void)!replace_file(file, kept, strlen(kept), 0600, &ignored);
    }
    (void)!record_append(file, &(struct buf){.data = line + 1, .len = strlen(line + 1)}, &ignored);
}
