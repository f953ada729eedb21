#include "host/boundary/docker.h"

#include "host/settings/dirs.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <glob.h>
#include <sys/stat.h>

#define LOCAL "unix://"

static char *host_of_context(const char *settings, const char *wanted)
{
    autofree char *pattern = path_join(settings, "contexts/meta/*/meta.json");
    glob_t found = {0};
    (void)glob(pattern, GLOB_NOSORT, NULL, &found);
    char *result = NULL;
    for (size_t i = 0; i < found.gl_pathc && !result; i++) {
        autojson json_t *context = json_load_file(found.gl_pathv[i], 0, NULL);
        const char *name = NULL;
        const char *host = NULL;
        if (json_unpack(context, "{ss s{s{ss}}}", "Name", &name, "Endpoints", "docker", "Host",
                        &host) == 0 &&
            streq(name, wanted))
            result = xstrdup(host);
    }
    globfree(&found);
    return result;
}

static char *find_host(void)
{
    const char *host = getenv("DOCKER_HOST");
    if (host && *host)
        return xstrdup(host);
    autofree char *settings = directory_from("DOCKER_CONFIG", ".docker");
    autofree char *path = path_join(settings, "config.json");
    autojson json_t *config = json_load_file(path, 0, NULL);
    const char *context = getenv("DOCKER_CONTEXT");
    if (!context || !*context)
        context = json_string_value(json_object_get(config, "currentContext"));
    return context ? host_of_context(settings, context) : NULL;
}

bool docker_is_rootless(void)
{
    autofree char *host = find_host();
    struct stat status;
    return host && starts_with(host, LOCAL) && stat(host + strlen(LOCAL), &status) == 0 &&
           status.st_uid == geteuid();
}
