#include "host/vm/initramfs.h"
#include "host/vm/modules.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "unit/unit.h"

static const char DEPENDENCIES[] = "k/virtio.ko:\n"
                                   "k/virtio_mmio_other.ko: k/wrong.ko\n"
                                   "k/virtio-mmio.ko.xz: k/ring.ko.gz k/virtio.ko\n"
                                   "k/virtiofs.ko.zst: k/fuse.ko k/ring.ko.gz k/virtio.ko";

static int make_root(void **state)
{
    char *root = xstrdup("/tmp/bawn-vm-XXXXXX");
    *state = root;
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    autofree char *root = *state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *root, const char *name, const void *bytes, size_t len)
{
    struct error err;
    autofree char *path = path_join(root, name);
    autofree char *parent = path_parent(path);
    assert_int_equal(make_directories(parent, 0755, &err), 0);
    assert_int_equal(replace_file(path, bytes, len, 0644, &err), 0);
}

static void put_text(const char *root, const char *name, const char *text)
{
    put(root, name, text, strlen(text));
}

static void put_packed(const char *root, const char *name, const char *packer, const char *text)
{
    struct error err;
    put_text(root, name, text);
    autofree char *path = path_join(root, name);
    autofree char *program = child_find(packer);
    autoclose int plain = open(path, O_RDONLY | O_CLOEXEC);
    autobuf struct buf packed = {0};
    assert_non_null(program);
    assert_int_equal(child_output(program, "-c", plain, NULL, &packed, &err), 0);
    put(root, name, packed.data, packed.len);
}

static void put_kernel(const char *root, const char *name, const char *release)
{
    char image[1024] = {[0x202] = 'H', 'd', 'r', 'S', [0x20f] = 1};
    (void)snprintf(image + 0x300, 0x100, "%s (made up)", release);
    put(root, name, image, sizeof image);
}

static void modules_come_after_what_they_need(void **state)
{
    (void)state;
    struct cursor text = cursor_over(DEPENDENCIES, strlen(DEPENDENCIES));
    autostrv struct strv paths = {0};
    assert_false(modules_resolve(text, "virtio_mm", &paths));
    assert_true(modules_resolve(text, "virtio_mmio", &paths));
    assert_true(modules_resolve(text, "virtiofs", &paths));
    const char *expected[] = {"k/virtio.ko", "k/ring.ko.gz", "k/virtio-mmio.ko.xz", "k/fuse.ko",
                              "k/virtiofs.ko.zst"};
    assert_int_equal(paths.count, ARRAY_LEN(expected));
    for (size_t i = 0; i < paths.count; i++)
        assert_string_equal(paths.items[i], expected[i]);
}

static void the_newest_kernel_is_found(void **state)
{
    const char *root = *state;
    struct error err = {0};
    autokernel struct kernel kernel = {0};
    assert_int_equal(kernel_find(root, NULL, &kernel, &err), -1);
    assert_non_null(strstr(err.fix, "linux-image-cloud-amd64"));
    put_kernel(root, "boot/vmlinuz-1.9.0", "1.9.0");
    put_kernel(root, "boot/vmlinuz-1.10.0", "1.10.0");
    put_text(root, "boot/vmlinuz-1.11.0", "no kernel");
    put_text(root, "lib/modules/1.10.0/modules.dep", "");
    assert_int_equal(kernel_find(root, NULL, &kernel, &err), 0);
    assert_true(ends_with(kernel.image, "/boot/vmlinuz-1.10.0"));
    assert_true(ends_with(kernel.modules, "/lib/modules/1.10.0"));
    kernel_free(&kernel);

    /* A renamed copy finds its modules by the release inside it. */
    put_kernel(root, "home/me/copy", "1.10.0");
    autofree char *copy = path_join(root, "home/me/copy");
    assert_int_equal(kernel_find(root, copy, &kernel, &err), 0);
    assert_true(ends_with(kernel.modules, "/lib/modules/1.10.0"));
}

static void assert_holds_in_order(const char *path, const char *const *pieces)
{
    struct error err;
    autobuf struct buf archive = {0};
    assert_non_null(path);
    assert_int_equal(read_file(AT_FDCWD, path, 1 << 20, &archive, &err), 0);
    for (const char *at = archive.data; *pieces; pieces++) {
        at = memmem(at, archive.len - (size_t)(at - archive.data), *pieces, strlen(*pieces));
        assert_non_null(at);
    }
}

static void the_archive_is_unpacked_cached_and_renewed(void **state)
{
    char *root = *state;
    struct error err = {0};
    autofree char *image = path_join(root, "vmlinuz");
    struct kernel kernel = {image, root};
    autofree char *cache = path_join(root, "cache");
    put_text(root, "bawn-vm-init", "FIRST");
    put_text(root, "bawn-guest", "GUEST");
    put_text(root, "modules.dep", DEPENDENCIES);
    put_text(root, "modules.builtin", "");
    assert_null(initramfs_get(&kernel, root, cache, &err));
    assert_non_null(strstr(err.text, "no virtio_console driver"));

    put_text(root, "modules.builtin", "k/char/virtio_console.ko\n");
    put_text(root, "k/virtio.ko", "VIRTIO");
    put_text(root, "k/fuse.ko", "FUSE");
    put_packed(root, "k/ring.ko.gz", "gzip", "RING RING RING RING RING RING");
    put_packed(root, "k/virtiofs.ko.zst", "zstd", "FS FS FS FS FS FS FS FS FS FS FS FS FS FS");
    put_text(root, "k/virtio-mmio.ko.xz", "damaged");
    assert_null(initramfs_get(&kernel, root, cache, &err));
    assert_non_null(strstr(err.text, "cannot unpack"));

    put_packed(root, "k/virtio-mmio.ko.xz", "xz", "MMIO MMIO MMIO MMIO MMIO MMIO MMIO MMIO");
    autofree char *first = initramfs_get(&kernel, root, cache, &err);
    assert_holds_in_order(
        first, (const char *[]){"FIRST", "GUEST", "VIRTIO", "RING RING RING RING RING RING",
                                "MMIO MMIO MMIO MMIO MMIO MMIO MMIO MMIO", "FUSE",
                                "FS FS FS FS FS FS FS FS FS FS FS FS FS FS", NULL});
    put_text(root, "k/fuse.ko", "UNREAD");
    autofree char *again = initramfs_get(&kernel, root, cache, &err);
    assert_holds_in_order(again, (const char *[]){"FUSE", NULL});
    put_text(root, "bawn-guest", "UPGRADED");
    autofree char *renewed = initramfs_get(&kernel, root, cache, &err);
    assert_holds_in_order(renewed, (const char *[]){"UPGRADED", "UNREAD", NULL});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modules_come_after_what_they_need),
        cmocka_unit_test_setup_teardown(the_newest_kernel_is_found, make_root, remove_root),
        cmocka_unit_test_setup_teardown(the_archive_is_unpacked_cached_and_renewed, make_root,
                                        remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
