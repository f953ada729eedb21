#include "host/vm/kernel.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/utsname.h>

/* From the x86 boot protocol. */
enum {
    SETUP_AT = 0x200,
    MAGIC_AT = 0x202,
    VERSION_POINTER_AT = 0x20e,
    HEAD_BYTES = SETUP_AT + 0x10000 + 256,
    MOST_RELEASE_BYTES = 64,
};

static bool has_bytes_at(struct cursor head, size_t offset, const char *bytes)
{
    struct cursor found;
    return cursor_take(&head, offset, NULL) && cursor_take(&head, strlen(bytes), &found) &&
           memcmp(found.at, bytes, found.left) == 0;
}

char *kernel_release(struct cursor head)
{
    struct cursor field = head;
    struct cursor word;
    uint32_t low = 0;
    uint32_t high = 0;
    if (!has_bytes_at(head, MAGIC_AT, "HdrS") || !cursor_take(&field, VERSION_POINTER_AT, NULL) ||
        !cursor_number(&field, 1, &low) || !cursor_number(&field, 1, &high) ||
        !cursor_take(&head, SETUP_AT + (high << 8 | low), NULL) ||
        !cursor_until(&head, ' ', &word) || word.left > MOST_RELEASE_BYTES)
        return NULL;
    autofree char *release = xstrndup((const char *)word.at, word.left);
    bool plain = release[0] >= '0' && release[0] <= '9' && strlen(release) == word.left &&
                 !strchr(release, '/');
    return plain ? steal(release) : NULL;
}

/* An image is in boot/ of a tree that has lib/modules/, or among its modules. */
static char *find_modules(const char *root, const char *image, const char *release)
{
    autofree char *beside = path_parent(image);
    autostrv struct strv places = {0};
    strv_printf(&places, "%s/../lib/modules/%s", beside, release);
    strv_printf(&places, "%s/../usr/lib/modules/%s", beside, release);
    if (streq(path_name(beside), release))
        strv_add(&places, beside);
    strv_printf(&places, "%s/lib/modules/%s", root, release);
    for_each_string (place, &places) {
        if (access(*place, X_OK) == 0)
            return real_path(*place);
    }
    return NULL;
}

static int examine(const char *root, const char *path, struct kernel *kernel, struct error *err)
{
    autofree char *head = xmalloc(HEAD_BYTES);
    autoclose int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t len = file < 0 ? -1 : pread(file, head, HEAD_BYTES, 0);
    if (len < 0) {
        error_set(err, errno, "cannot read the kernel %s", path);
        if (err->code == EACCES)
            error_set_fix(err,
                          "copy it with `sudo install -m 644`, and name the copy with --kernel");
        return -1;
    }
    struct cursor bytes = cursor_over(head, (size_t)len);
    autofree char *release = kernel_release(bytes);
    if (!release && !has_bytes_at(bytes, 0, ELFMAG))
        return fail(err, "%s is not a Linux kernel for x86-64 (bzImage or vmlinux)", path);
    const char *dash = strchr(path_name(path), '-');
    if (!release && dash)
        release = xstrdup(dash + 1);
    kernel->image = real_path(path);
    kernel->modules = release ? find_modules(root, kernel->image, release) : NULL;
    return 0;
}

static int newest_first(const void *left, const void *right)
{
    return strverscmp(*(char *const *)right, *(char *const *)left);
}

static void add_installed(const char *root, const char *release, struct strv *images)
{
    autofree char *in_boot = xasprintf("%s/boot/vmlinuz-%s", root, release);
    autofree char *in_modules = xasprintf("%s/lib/modules/%s/vmlinuz", root, release);
    const char *patterns[] = {in_boot, in_modules};
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        glob_t found = {0};
        if (glob(patterns[i], 0, NULL, &found) == 0)
            qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, newest_first);
        for (size_t at = 0; at < found.gl_pathc; at++)
            strv_add(images, found.gl_pathv[at]);
        globfree(&found);
    }
}

int kernel_find(const char *root, const char *named, struct kernel *kernel, struct error *err)
{
    if (named)
        return examine(root, named, kernel, err);
    autostrv struct strv images = {0};
    struct utsname system;
    if (uname(&system) == 0)
        add_installed(root, system.release, &images);
    add_installed(root, "*", &images);
    for_each_string (image, &images) {
        struct error later;
        if (examine(root, *image, kernel, image == images.items ? err : &later) == 0) {
            *err = (struct error){0};
            return 0;
        }
    }
    if (images.count > 0)
        return -1;
    error_set(err, 0, "there is no kernel in /boot for the virtual machine");
    return fail_with_fix(err, "install linux-image-cloud-amd64 (Debian), linux-image-virtual "
                              "(Ubuntu) or kernel-core (Fedora), or name one with --kernel");
}

void kernel_free(struct kernel *kernel)
{
    free(steal(kernel->image));
    free(steal(kernel->modules));
}
