/* The system's own directories, which every closed view shows. */
#include "host/home/view_builder.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"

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
static void show_system_path(struct view_builder *builder, const char *path)
{
    const char *text =
        strchr(path + 1, '/') ? NULL : resolver_look(&builder->resolver, path)->link_text;
    if (text && text_match(text, starts_with, TEXTS("usr/", "/usr/")))
        view_put(builder, AREA_LINK, path, text, system_reason);
    else
        view_show(builder, path, system_reason);
}

/* Administrators keep large installations on other disks, with a link in /opt. */
static void follow_links_in_opt(struct view_builder *builder)
{
    for_each_entry (entry, stream, "/opt") {
        if (entry->d_type != DT_LNK)
            continue;
        autofree char *path = path_join("/opt", entry->d_name);
        autofree char *real = resolve_path(&builder->resolver, path, NULL);
        if (!path_within(builder->policy->home, real) &&
            !policy_may_have_written(builder->policy, path))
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
    for_each_in (path, system_paths)
        show_system_path(builder, *path);
    view_put(builder, AREA_LINK, "/var/run", "/run", system_reason);
    follow_links_in_opt(builder);
    autofree char *programs = self_path("libexec/bawn");
    view_show(builder, programs, "bawn's programs");
    autofree char *launcher = self_launcher();
    view_show_real(builder, launcher, "bawn's programs");
}
