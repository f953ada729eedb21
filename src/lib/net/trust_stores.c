#include "lib/net/trust_stores.h"

#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/roots.h"
#include "lib/policy/verdict.h"

#include <fcntl.h>
#include <sys/stat.h>

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

/* Distributions link all their JDKs to one of these. */
static const char *const system_java_stores[] = {"/etc/ssl/certs/java/cacerts",
                                                 "/etc/pki/java/cacerts"};

/* Where shims and build tools find other JDKs than the one on PATH. */
static const char *const jdk_directories[] = {
    "/usr/lib/jvm",        ".sdkman/candidates/java",         ".jdks",
    ".asdf/installs/java", ".local/share/mise/installs/java", ".gradle/jdks",
};

const char *trust_system_bundle(void)
{
    for_each_in (path, system_bundles)
        if (access(*path, R_OK) == 0)
            return *path;
    return NULL;
}

/* NULL if there is no such store, the command may not read it, or it is listed already. */
static char *new_store(const struct policy *policy, const struct trust_stores *stores,
                       const char *path)
{
    autofree char *real =
        path && path[0] == '/' && access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!real || (stores->system && streq(real, stores->system)) ||
        strv_contains(&stores->named, real) || strv_contains(&stores->java, real))
        return NULL;
    struct verdict verdict = verdict_read(policy, real);
    return verdict_allows(&verdict) ? steal(real) : NULL;
}

static void add_store(const struct policy *policy, struct trust_stores *stores, struct strv *list,
                      const char *path)
{
    char *real = new_store(policy, stores, path);
    if (real)
        strv_add_owned(list, real);
}

static void add_jdk_on_path(struct strv *homes)
{
    autostrv struct strv directories = {0};
    const char *path = getenv("PATH");
    strv_split(&directories, path ? path : "", ":");
    for_each_string (directory, &directories) {
        autofree char *program = path_join(*directory, "java");
        autofree char *real = access(program, X_OK) == 0 ? realpath(program, NULL) : NULL;
        if (real) {
            autofree char *bin = path_parent(real);
            strv_add_owned(homes, path_parent(bin));
            return;
        }
    }
}

static void add_installed_jdks(const struct policy *policy, struct strv *homes)
{
    for_each_in (place, jdk_directories) {
        autofree char *directory = policy->home ? path_join(policy->home, *place) : xstrdup(*place);
        autostrv struct strv names = {0};
        if (list_names(AT_FDCWD, directory, &names) < 0)
            continue;
        for_each_string (name, &names)
            strv_add_owned(homes, path_join(directory, *name));
    }
}

static void find_java_stores(const struct policy *policy, struct trust_stores *stores)
{
    for_each_in (path, system_java_stores)
        add_store(policy, stores, &stores->java, *path);
    autostrv struct strv homes = {0};
    const char *chosen = getenv("JAVA_HOME");
    if (chosen)
        strv_add(&homes, chosen);
    add_jdk_on_path(&homes);
    add_installed_jdks(policy, &homes);
    strv_sort_unique(&homes);
    for_each_string (home, &homes) {
        autofree char *current = path_join(*home, "lib/security/cacerts");
        autofree char *until_java_8 = path_join(*home, "jre/lib/security/cacerts");
        add_store(policy, stores, &stores->java, current);
        add_store(policy, stores, &stores->java, until_java_8);
    }
}

void trust_stores_find(const struct policy *policy, struct trust_stores *stores)
{
    stores->system = new_store(policy, stores, trust_system_bundle());
    add_store(policy, stores, &stores->named, getenv(NODE_ROOTS_VARIABLE));
    for (size_t i = 0; bundle_variables[i]; i++)
        add_store(policy, stores, &stores->named, getenv(bundle_variables[i]));
    find_java_stores(policy, stores);
}

static uint64_t add_file(uint64_t digest, const char *path)
{
    struct stat status = {0};
    (void)stat(path, &status);
    autofree char *stamp = xasprintf("%s %llu %lld %lld.%ld", path,
                                     (unsigned long long)status.st_ino, (long long)status.st_size,
                                     (long long)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    return text_digest(digest, stamp);
}

uint64_t trust_stores_digest(const struct trust_stores *stores)
{
    uint64_t digest = stores->system ? add_file(0, stores->system) : 0;
    for (size_t i = 0; bundle_variables[i]; i++)
        digest = text_digest(text_digest(digest, bundle_variables[i]),
                             getenv(bundle_variables[i]) ? "set" : "unset");
    for_each_string (path, &stores->named)
        digest = add_file(digest, *path);
    for_each_string (path, &stores->java)
        digest = add_file(digest, *path);
    return digest;
}

void trust_stores_free(struct trust_stores *stores)
{
    free(steal(stores->system));
    strv_free(&stores->named);
    strv_free(&stores->java);
}
