#include "boundary/provisions.h"

#include "base/mem.h"
#include "base/msg.h"
#include "sandbox/system_files.h"

#include <string.h>

static void add_file(struct provisions *provisions, const char *path, const char *content,
                     size_t len, bool is_system)
{
    provisions->files =
        array_grow(provisions->files, provisions->file_count, sizeof *provisions->files);
    struct provided_file *file = &provisions->files[provisions->file_count++];
    *file = (struct provided_file){.path = xstrdup(path), .is_system = is_system};
    buf_add(&file->content, content, len);
}

void provisions_begin(const struct launch *launch, struct provisions *provisions)
{
    *provisions = (struct provisions){0};
    for (char *const *entry = launch->job.envp; entry && *entry; entry++)
        strv_add(&provisions->environment, *entry);
    struct system_files system;
    system_files_make(launch->policy, &system);
    for (const struct system_file *file = system.files; file < system.files + system.count; file++)
        add_file(provisions, file->path, file->content, strlen(file->content), true);
    system_files_free(&system);
}

int provisions_receive(const struct launch *launch, struct provisions *provisions,
                       struct error *err)
{
    automsg struct msg msg = {0};
    while (msg_receive(launch->control, &msg) > 0) {
        const char *text = buf_text(&msg.body);
        size_t skip = strlen(text) + 1;
        if (msg.type == MSG_READY)
            return 0;
        if (msg.type == MSG_PROVIDE_ENV)
            environment_change(&provisions->environment, text);
        else if (msg.type == MSG_PROVIDE_HIDE)
            strv_add(&provisions->hidden, text);
        else if (msg.type == MSG_PROVIDE_FILE && skip <= msg.body.len)
            add_file(provisions, text, text + skip, msg.body.len - skip, false);
        else
            return fail(err, "the rules changed before the sandbox had started");
    }
    return fail(err, "the launcher is gone");
}

void provisions_free(struct provisions *provisions)
{
    for (size_t i = 0; i < provisions->file_count; i++) {
        free(provisions->files[i].path);
        buf_free(&provisions->files[i].content);
    }
    free(provisions->files);
    strv_free(&provisions->environment);
    strv_free(&provisions->hidden);
    *provisions = (struct provisions){0};
}
