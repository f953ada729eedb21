#include "secrets/trust.h"

#include "base/mem.h"
#include "base/msg.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/roots.h"
#include "policy/verdict.h"
#include "report/event.h"
#include "secrets/exposure.h"
#include "secrets/jks.h"
#include "secrets/pem.h"
#include "secrets/provide.h"

#define ADDED_ROOTS PROVIDED_DIR "/ca.pem"
#define ALL_ROOTS PROVIDED_DIR "/bundle.pem"
#define JAVA_ROOTS PROVIDED_DIR "/truststore.jks"

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

struct trust {
    const struct policy *policy;
    int channel;
    struct buf added;   /* the authority, and the roots that the user adds to the system's */
    const char *system; /* the real path of the system's bundle, or NULL */
    /* Every large file is built here in turn: touching fresh pages is most of the cost. */
    struct buf file;
    struct strv taken; /* real paths of the files that have been read */
};

static void trust_free(struct trust *trust)
{
    buf_free(&trust->added);
    buf_free(&trust->file);
    strv_free(&trust->taken);
}

const char *trust_system_bundle(void)
{
    for (size_t i = 0; i < ARRAY_LEN(system_bundles); i++)
        if (access(system_bundles[i], R_OK) == 0)
            return system_bundles[i];
    return NULL;
}

/* The real path, which `trust` owns, of a store that the command could read too. NULL if there is
 * none, or if it has been taken under another name. */
static const char *take_store(struct trust *trust, const char *path)
{
    autofree char *real =
        path && path[0] == '/' && access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!real || strv_contains(&trust->taken, real))
        return NULL;
    struct verdict verdict = verdict_read(trust->policy, real);
    if (!verdict_allows(&verdict))
        return NULL;
    strv_add_owned(&trust->taken, steal(real));
    return trust->taken.items[trust->taken.count - 1];
}

/* A store that cannot be read adds no roots, as it would for the program that uses it. */
static bool add_store(const struct trust *trust, const char *real, struct buf *out)
{
    struct error ignored;
    return real && read_private_file(trust->policy, real, out, &ignored) == 0;
}

static void add_from_variable(struct trust *trust, const char *name)
{
    autowipe struct buf text = {0};
    if (add_store(trust, take_store(trust, getenv(name)), &text))
        (void)pem_copy(&trust->added, bytes_of_buf(&text));
}

static void add_from_settings(struct trust *trust)
{
    const struct rule *terminate = policy_get(trust->policy, KEY_TLS_TERMINATE);
    const json_t *paths = terminate ? json_object_get(terminate->detail, "extraCaCertPaths") : NULL;
    for (size_t i = 0; json_is_string(json_array_get(paths, i)); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        autowipe struct buf text = {0};
        struct error problem = {.text = "it holds no PEM certificate"};
        if (read_private_file(trust->policy, path, &text, &problem) < 0 ||
            pem_copy(&trust->added, bytes_of_buf(&text)) == 0)
            event_send(trust->channel, event_failure("secret", path, problem.text));
    }
}

static void gather(struct trust *trust, struct cursor authority)
{
    trust->system = take_store(trust, trust_system_bundle());
    buf_add_bytes(&trust->added, authority);
    add_from_settings(trust);
    add_from_variable(trust, NODE_ROOTS_VARIABLE);
    for (size_t i = 0; bundle_variables[i]; i++)
        add_from_variable(trust, bundle_variables[i]);
}

static void add_all_roots(const struct trust *trust, struct buf *out)
{
    buf_add_bytes(out, bytes_of_buf(&trust->added));
    (void)add_store(trust, trust->system, out);
}

/* Extends the store at `path` if it is to be `kept` and is a JKS. Otherwise makes one that has the
 * system's roots. */
static int provide_java_store(struct trust *trust, const char *path, bool kept, struct error *err)
{
    struct buf *file = &trust->file;
    size_t start = provide_begin(file, path);
    if (kept && !add_store(trust, path, file))
        return 0;
    if (!jks_extend(file, start, bytes_of_buf(&trust->added))) {
        autobuf struct buf roots = {0};
        add_all_roots(trust, &roots);
        buf_truncate(file, start);
        jks_make(file, bytes_of_buf(&roots));
    }
    return provide_finish(trust->channel, file, err);
}

static void add_java_homes(struct strv *homes)
{
    const char *home = getenv("JAVA_HOME");
    if (home)
        strv_add(homes, home);
    autostrv struct strv directories = {0};
    const char *path = getenv("PATH");
    strv_split(&directories, path ? path : "", ":");
    for_each_string (directory, &directories) {
        autofree char *program = path_join(*directory, "java");
        autofree char *real = access(program, X_OK) == 0 ? realpath(program, NULL) : NULL;
        if (real) {
            autofree char *bin = path_parent(real);
            strv_add_owned(homes, path_parent(bin));
            break;
        }
    }
}

/* Java has no variable for its roots but JAVA_TOOL_OPTIONS, which it announces on standard error at
 * every start. Distributions link all their JDKs to one store. */
static int overlay_java(struct trust *trust, struct error *err)
{
    autostrv struct strv homes = {0};
    autostrv struct strv stores = {0};
    add_java_homes(&homes);
    strv_split(&stores, "/etc/ssl/certs/java/cacerts:/etc/pki/java/cacerts", ":");
    for_each_string (home, &homes) {
        strv_add_owned(&stores, path_join(*home, "lib/security/cacerts"));
        strv_add_owned(&stores, path_join(*home, "jre/lib/security/cacerts"));
    }
    for_each_string (store, &stores) {
        const char *real = take_store(trust, *store);
        if (real && provide_java_store(trust, real, true, err) < 0)
            return -1;
    }
    return 0;
}

static int provide_java(struct trust *trust, struct error *err)
{
    if (provide_java_store(trust, JAVA_ROOTS, false, err) < 0)
        return -1;
    return provide_variable(trust->channel, "JAVA_TOOL_OPTIONS",
                            "-Djavax.net.ssl.trustStore=" JAVA_ROOTS, err);
}

/* With this variable, Cargo fetches git dependencies by a transport that cannot authenticate. */
static bool is_wanted(const char *variable, bool overlaid)
{
    return !streq(variable, "CARGO_HTTP_CAINFO") || !overlaid || getenv(variable);
}

int trust_provide(const struct policy *policy, enum ca_clients clients, struct cursor authority,
                  int channel, struct error *err)
{
    __attribute__((cleanup(trust_free))) struct trust trust = {.policy = policy,
                                                               .channel = channel};
    gather(&trust, authority);
    /* Over the system's own file, it also reaches programs that run with an empty environment. */
    bool overlaid = trust.system && clients == CA_FOR_THIS_HOST;
    const char *bundle = overlaid ? trust.system : ALL_ROOTS;
    (void)provide_begin(&trust.file, bundle);
    add_all_roots(&trust, &trust.file);
    if (provide_finish(channel, &trust.file, err) < 0 ||
        provide_file(channel, ADDED_ROOTS, bytes_of_buf(&trust.added), err) < 0 ||
        provide_variable(channel, NODE_ROOTS_VARIABLE, ADDED_ROOTS, err) < 0)
        return -1;
    for (size_t i = 0; bundle_variables[i]; i++)
        if (is_wanted(bundle_variables[i], overlaid) &&
            provide_variable(channel, bundle_variables[i], bundle, err) < 0)
            return -1;
    return clients == CA_FOR_THIS_HOST ? overlay_java(&trust, err) : provide_java(&trust, err);
}
