#include "gateway/secrets/trust.h"

#include "gateway/secrets/exposure.h"
#include "gateway/secrets/jks.h"
#include "gateway/secrets/nss.h"
#include "gateway/secrets/pem.h"
#include "gateway/secrets/provide.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/authority.h"
#include "lib/policy/roots.h"
#include "lib/policy/tls_settings.h"
#include "lib/protocol/event.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <time.h>

#define ADDED_ROOTS PROVIDED_DIR "/ca.pem"
#define ALL_ROOTS PROVIDED_DIR "/bundle.pem"
#define JAVA_ROOTS PROVIDED_DIR "/truststore.jks"

enum {
    COPY_KEPT_SECONDS = 30 * 24 * 60 * 60,
};

struct trust {
    const struct policy *policy;
    enum ca_clients clients;
    int channel;
    int result; /* -1 once a message could not be sent, and then no more are */
    struct error *err;
    struct trust_stores stores;
    struct buf added; /* the authority, and the roots that the user adds to the system's */
    /* Every large file is built here in turn: touching fresh pages is most of the cost. */
    struct buf file;
    /* The path of the copy that is being kept, or NULL; its list so far, and its files. */
    char *copy;
    struct buf list;
    unsigned file_count;
};

static void trust_free(struct trust *trust)
{
    trust_stores_free(&trust->stores);
    buf_free(&trust->added);
    buf_free(&trust->file);
    buf_free(&trust->list);
    free(trust->copy);
}

/* A copy that cannot be kept only makes the next start slower. */
static void keep(struct trust *trust, const char *path, const struct buf *content)
{
    struct error ignored;
    if (replace_file(path, content->data, content->len, S_IRUSR | S_IWUSR, &ignored) < 0)
        free(steal(trust->copy));
}

static void send_file(struct trust *trust)
{
    if (trust->copy) {
        autofree char *path = xasprintf("%s.%u", trust->copy, trust->file_count++);
        buf_printf(&trust->list, "%s%c", path_name(path), '\0');
        keep(trust, path, &trust->file);
    }
    if (trust->result == 0)
        trust->result = provide_finish(trust->channel, &trust->file, trust->err);
}

static void send_variable(struct trust *trust, const char *name, const char *value)
{
    buf_printf(&trust->list, "%s=%s%c", name, value, '\0');
    if (trust->result == 0)
        trust->result = provide_variable(trust->channel, name, value, trust->err);
}

/* A store that cannot be read adds no roots, as it would for the program that uses it. */
static bool add_store(const struct trust *trust, const char *real, struct buf *out)
{
    struct error ignored;
    return real && read_private_file(trust->policy, real, out, &ignored) == 0;
}

static void gather(struct trust *trust, struct cursor authority)
{
    (void)pem_copy(&trust->added, authority);
    for_each_json (extra, tls_settings_of(trust->policy).extra_roots) {
        const char *path = json_string_value(extra);
        autowipe struct buf text = {0};
        struct error problem = {.text = "it holds no PEM certificate"};
        if (read_private_file(trust->policy, path, &text, &problem) < 0 ||
            pem_copy(&trust->added, bytes_of_buf(&text)) == 0)
            event_send(trust->channel, event_failure("secret", path, problem.text));
    }
    for_each_string (path, &trust->stores.named) {
        autowipe struct buf text = {0};
        if (add_store(trust, *path, &text))
            (void)pem_copy(&trust->added, bytes_of_buf(&text));
    }
}

static void add_all_roots(const struct trust *trust, struct buf *out)
{
    buf_add_bytes(out, bytes_of_buf(&trust->added));
    (void)add_store(trust, trust->stores.system, out);
}

/* Extends the store at `path` if it is to be `kept` and is a JKS. Otherwise makes one that has the
 * system's roots. */
static void provide_java_store(struct trust *trust, const char *path, bool kept)
{
    struct buf *file = &trust->file;
    size_t start = provide_begin(file, path);
    if (kept && !add_store(trust, path, file))
        return;
    if (!jks_extend(file, start, bytes_of_buf(&trust->added))) {
        autobuf struct buf roots = {0};
        add_all_roots(trust, &roots);
        buf_truncate(file, start);
        jks_make(file, bytes_of_buf(&roots));
    }
    send_file(trust);
}

/* Java has no variable for its roots but JAVA_TOOL_OPTIONS, which it announces on standard error at
 * every start. So the stores themselves are overlaid where that is possible. */
static void provide_java(struct trust *trust)
{
    if (trust->clients == CA_FOR_ELSEWHERE) {
        provide_java_store(trust, JAVA_ROOTS, false);
        send_variable(trust, "JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=" JAVA_ROOTS);
    } else {
        for_each_string (store, &trust->stores.java)
            provide_java_store(trust, *store, true);
    }
}

/* The workspace's home names this database: see host/home/own_home.c. */
static void provide_nss(struct trust *trust)
{
    (void)provide_begin(&trust->file, NSS_DIRECTORY "/cert9.db");
    if (trust->clients == CA_FOR_THIS_HOST && !trust->policy->as_srt &&
        nss_make_database(bytes_of_buf(&trust->added), &trust->file))
        send_file(trust);
}

/* With this variable, Cargo fetches git dependencies by a transport that cannot authenticate. */
static bool is_wanted(const char *variable, bool overlaid)
{
    return !streq(variable, "CARGO_HTTP_CAINFO") || !overlaid || getenv(variable);
}

static void provide_bundles(struct trust *trust)
{
    /* Over the system's own file, it also reaches programs that run with an empty environment. */
    bool overlaid = trust->stores.system && trust->clients == CA_FOR_THIS_HOST;
    const char *bundle = overlaid ? trust->stores.system : ALL_ROOTS;
    (void)provide_begin(&trust->file, bundle);
    add_all_roots(trust, &trust->file);
    send_file(trust);
    (void)provide_begin(&trust->file, ADDED_ROOTS);
    buf_add_bytes(&trust->file, bytes_of_buf(&trust->added));
    send_file(trust);
    send_variable(trust, NODE_ROOTS_VARIABLE, ADDED_ROOTS);
    for (size_t i = 0; bundle_variables[i]; i++)
        if (is_wanted(bundle_variables[i], overlaid))
            send_variable(trust, bundle_variables[i], bundle);
}

/* One that is still in use is made again by the next run. In the order of their names, a list goes
 * before its files. */
static void remove_old_copies(const char *directory)
{
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, directory, &names) < 0)
        return;
    for_each_string (name, &names) {
        autofree char *path = path_join(directory, *name);
        struct stat status;
        if (starts_with(*name, "trust-") && lstat(path, &status) == 0 &&
            time(NULL) - status.st_mtime > COPY_KEPT_SECONDS)
            (void)unlink(path);
    }
}

/* The list is written last, so a copy that has one was whole. */
static bool copy_is_whole(const char *copy)
{
    autofree char *first_file = xasprintf("%s.0", copy);
    return access(copy, F_OK) == 0 && access(first_file, F_OK) == 0;
}

int trust_provide(const struct policy *policy, enum ca_clients clients, struct cursor authority,
                  const char *directory, int channel, struct error *err)
{
    __attribute__((cleanup(trust_free))) struct trust trust = {policy, clients, channel,
                                                               .err = err};
    trust_stores_find(policy, &trust.stores);
    if (directory && json_array_size(tls_settings_of(policy).extra_roots) == 0) {
        autofree char *copy = authority_copy_path(directory, authority, &trust.stores);
        if (!copy_is_whole(copy)) {
            remove_old_copies(directory);
            trust.copy = steal(copy);
        }
    }
    gather(&trust, authority);
    provide_bundles(&trust);
    provide_java(&trust);
    provide_nss(&trust);
    if (trust.result == 0 && trust.copy)
        keep(&trust, trust.copy, &trust.list);
    return trust.result;
}
