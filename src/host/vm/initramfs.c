#include "host/vm/initramfs.h"

#include "host/vm/modules.h"
#include "lib/base/child.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/vm_boot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

enum {
    MOST_FILE_BYTES = 64 << 20,
    KEPT_SECONDS = 30 * 24 * 3600,
};

static const char *const DRIVERS[] = {"virtio_mmio", "virtio_console", "virtiofs"};

static const struct {
    const char *installed;
    const char *inside;
} PROGRAMS[] = {{"bawn-vm-init", "init"}, {"bawn-guest", VM_GUEST}};

/* A kernel may be unable to unpack its own modules, so that is done here. */
static const struct {
    const char *suffix;
    const char *program;
} COMPRESSIONS[] = {{".xz", "xz"}, {".zst", "zstd"}, {".gz", "gzip"}};

static void pad(struct buf *archive)
{
    while (archive->len % 4 != 0)
        buf_add_char(archive, '\0');
}

/* cpio's "newc" format. */
static void add_entry(struct buf *archive, const char *name, mode_t mode, const struct buf *content)
{
    size_t size = content ? content->len : 0;
    const size_t fields[] = {archive->len, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, strlen(name) + 1, 0};
    buf_add_text(archive, "070701");
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        buf_printf(archive, "%08zx", fields[i]);
    buf_add(archive, name, strlen(name) + 1);
    pad(archive);
    if (size > 0)
        buf_add(archive, content->data, size);
    pad(archive);
}

static int read_module(const char *path, struct buf *content, struct error *err)
{
    for_each_in (compression, COMPRESSIONS) {
        if (!ends_with(path, compression->suffix))
            continue;
        autofree char *program = child_find(compression->program);
        if (!program) {
            error_set(err, 0, "cannot unpack %s", path);
            return fail_with_fix(err, "install %s", compression->program);
        }
        autoclose int packed = open(path, O_RDONLY | O_CLOEXEC);
        if (packed < 0)
            return fail_errno(err, "cannot read %s", path);
        if (child_output(program, "-dcq", packed, NULL, content, err) < 0)
            return fail_within(err, "cannot unpack %s", path);
        return 0;
    }
    return read_file(AT_FDCWD, path, MOST_FILE_BYTES, content, err);
}

static int list_modules(const struct kernel *kernel, struct strv *paths, struct error *err)
{
    autofree char *dependencies_path = path_join(kernel->modules, "modules.dep");
    autofree char *built_in_path = path_join(kernel->modules, "modules.builtin");
    autobuf struct buf dependencies = {0};
    autobuf struct buf built_in = {0};
    if (read_file(AT_FDCWD, dependencies_path, MOST_FILE_BYTES, &dependencies, err) < 0)
        return fail_with_fix(err, "run `depmod -b TREE %s` on the tree that holds lib/modules",
                             path_name(kernel->modules));
    if (read_file(AT_FDCWD, built_in_path, MOST_FILE_BYTES, &built_in, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(DRIVERS); i++) {
        if (modules_resolve(cursor_over(dependencies.data, dependencies.len), DRIVERS[i], paths) ||
            modules_built_in(cursor_over(built_in.data, built_in.len), DRIVERS[i]))
            continue;
        error_set(err, 0, "the kernel %s has no %s driver", kernel->image, DRIVERS[i]);
        return fail_with_fix(err, "install the rest of its modules, or name another with --kernel");
    }
    return 0;
}

static int build(const struct kernel *kernel, const char *programs, struct buf *archive,
                 struct error *err)
{
    autostrv struct strv modules = {0};
    if (kernel->modules && list_modules(kernel, &modules, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(PROGRAMS); i++) {
        autofree char *path = path_join(programs, PROGRAMS[i].installed);
        autobuf struct buf content = {0};
        if (read_file(AT_FDCWD, path, MOST_FILE_BYTES, &content, err) < 0)
            return -1;
        add_entry(archive, PROGRAMS[i].inside, S_IFREG | 0755, &content);
    }
    add_entry(archive, VM_MODULES, S_IFDIR | 0755, NULL);
    for (size_t i = 0; i < modules.count; i++) {
        autofree char *path = path_join(kernel->modules, modules.items[i]);
        autofree char *name = xasprintf(VM_MODULES "/%03zu-%s", i, path_name(path));
        autobuf struct buf content = {0};
        if (read_module(path, &content, err) < 0)
            return -1;
        add_entry(archive, name, S_IFREG | 0644, &content);
    }
    add_entry(archive, "TRAILER!!!", 0, NULL);
    return 0;
}

static uint64_t add_stamp(uint64_t digest, const char *directory, const char *name)
{
    autofree char *path = path_join(directory, name);
    struct stat status = {0};
    (void)stat(path, &status);
    autofree char *stamp =
        xasprintf("%s %ju %jd %jd.%ld", path, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                  (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return text_digest(digest, stamp);
}

/* Each upgrade of the kernel or of bawn leaves an archive behind. */
static void remove_old(const char *cache)
{
    for_each_entry (entry, stream, cache) {
        struct stat status;
        if (strstr(entry->d_name, ".cpio") && entry->d_name[0] != '.' &&
            fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - status.st_mtime > KEPT_SECONDS)
            (void)unlinkat(dirfd(stream), entry->d_name, 0);
    }
}

char *initramfs_get(const struct kernel *kernel, const char *programs, const char *cache,
                    struct error *err)
{
    uint64_t digest = add_stamp(0, "/", kernel->image);
    for_each_in (program, PROGRAMS)
        digest = add_stamp(digest, programs, program->installed);
    if (kernel->modules)
        digest = add_stamp(digest, kernel->modules, "modules.dep");
    autofree char *path = xasprintf("%s/%016" PRIx64 ".cpio", cache, digest);
    if (access(path, R_OK) == 0)
        return steal(path);
    autobuf struct buf archive = {0};
    if (build(kernel, programs, &archive, err) < 0 || make_directories(cache, 0700, err) < 0)
        return NULL;
    remove_old(cache);
    return replace_file(path, archive.data, archive.len, 0600, err) < 0 ? NULL : steal(path);
}
