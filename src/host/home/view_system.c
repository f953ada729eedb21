/* The system's own directories, which every closed view shows. */
#include "host/home/view_builder.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"

#include <limits.h>

static const char system_reason[] = "system directory";

/* Beside the programs: the databases of package managers, and what packages generate. A directory
 * comes before the links into it. */
static const char *const system_paths[] = {
    "/usr",
    "/etc",
    "/opt",
    "/nix",
    "/gnu",
    "/snap",
    "/sys",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/home/linuxbrew",
    "/run/current-system",
    "/run/opengl-driver",
    "/run/wrappers",
    "/var/cache/fontconfig",
    "/var/lib/alternatives",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/pacman",
    "/var/lib/rpm",
    "/var/lib/snapd/snap",
    "/var/lib/texmf",
    "/var/usrlocal",
};

/* Most links here are like /bin, and lead straight into a directory that is shown. */
static bool show_plain_link(struct view_builder *builder, const char *path)
{
    char text[PATH_MAX] = "";
    if (strrchr(path, '/') != path || readlink(path, text, sizeof text - 1) <= 0)
        return false;
    if (!starts_with(text, "usr/") && !starts_with(text, "/usr/"))
        return false;
    view_put(builder, AREA_LINK, path, text, system_reason);
    return true;
}

static bool is_safe_to_show(const struct policy *policy, const char *path, const char *real)
{
    return !path_within(policy->home, real) && !policy_may_have_written(policy, path);
}

/* Administrators keep large installations on other disks, with a link in /opt. */
static void follow_links_in_opt(struct view_builder *builder)
{
    for_each_entry (entry, stream, "/opt") {
        if (entry->d_type != DT_LNK)
            continue;
        autofree char *path = path_join("/opt", entry->d_name);
        autofree char *real = resolve_path(&builder->resolver, path, NULL);
        if (is_safe_to_show(builder->policy, path, real))
            view_show(builder, path, system_reason);
    }
}

void view_add_system(struct view_builder *builder)
{
    view_put(builder, AREA_HOST, "/dev", NULL, system_reason);
    view_put(builder, AREA_HOST, "/proc", NULL, system_reason);
    view_put(builder, AREA_PRIVATE, "/tmp", NULL, "temporary directory");
    view_put(builder, AREA_PRIVATE, "/dev/shm", NULL, "temporary directory");
    if (policy_get(builder->policy, KEY_IMAGE))
        return;
    for (size_t i = 0; i < ARRAY_LEN(system_paths); i++) {
        if (!show_plain_link(builder, system_paths[i]))
            view_show(builder, system_paths[i], system_reason);
    }
    view_put(builder, AREA_LINK, "/var/run", "/run", system_reason);
    follow_links_in_opt(builder);
    autofree char *programs = self_path("libexec/bawn");
    view_show(builder, programs, "bawn's programs");
    autofree char *launcher = self_launcher();
    view_show_real(builder, launcher, "bawn's programs");
}
