#include "gateway/core/tls_files.h"

#include "gateway/inspect/inspect_limit.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/net/trust_stores.h"
#include "lib/policy/roots.h"
#include "lib/policy/tls_settings.h"

#include <fcntl.h>

enum {
    USUAL_KEY_BYTES = 64 << 10,
};

static void add_directories(struct strv *directories)
{
    const char *named = getenv(ROOT_DIRECTORIES_VARIABLE);
    autostrv struct strv listed = {0};
    strv_split(&listed, named ? named : "", ":");
    /* Only an absolute path is protected. */
    for_each_string (directory, &listed) {
        if (**directory == '/')
            strv_add(directories, *directory);
    }
    strv_add(directories, "/etc/ssl/certs");
}

void tls_files_root_paths(struct strv *paths)
{
    add_directories(paths);
    const char *bundle = trust_system_bundle();
    if (bundle)
        strv_add(paths, bundle);
}

static void add_roots(struct tls_files *files, const char *path, struct strv *seen)
{
    autofree char *real = path && path[0] == '/' ? realpath(path, NULL) : NULL;
    if (!real || strv_contains(seen, real))
        return;
    strv_add(seen, real);
    autobuf struct buf text = {0};
    struct error ignored;
    if (read_file(AT_FDCWD, real, MOST_PEM_BYTES, &text, &ignored) == 0)
        strv_add_owned(&files->roots, buf_take(&text));
}

static void add_roots_of_variables(struct tls_files *files, struct strv *seen)
{
    for (char **entry = environ; entry && *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (names_file_of_roots(name))
            add_roots(files, getenv(name), seen);
    }
}

static int add_identity(struct tls_files *files, const json_t *entry, struct error *err)
{
    const char *certificate = json_text(entry, "certPath");
    const char *key = json_text(entry, "keyPath");
    if (!certificate || !key)
        return fail(err, "an entry needs certPath and keyPath");
    struct client_identity *identity =
        array_add(files->identities, files->identity_count,
                  (struct client_identity){json_deep_copy(json_object_get(entry, "hosts")),
                                           .path = xstrdup(certificate)});
    /* Growing would leave copies of the key behind. */
    (void)buf_reserve(&identity->key, 2 * USUAL_KEY_BYTES);
    if (read_file(AT_FDCWD, certificate, MOST_PEM_BYTES, &identity->certificate, err) < 0)
        return -1;
    return read_file(AT_FDCWD, key, USUAL_KEY_BYTES, &identity->key, err);
}

int tls_files_read(struct tls_files *files, const struct policy *policy, struct error *err)
{
    autostrv struct strv seen = {0};
    if (trust_system_bundle())
        strv_add_owned(&seen, real_path(trust_system_bundle()));
    add_directories(&files->directories);
    add_roots_of_variables(files, &seen);
    const struct tls_settings settings = tls_settings_of(policy);
    for_each_json (path, settings.extra_roots)
        add_roots(files, json_string_value(path), &seen);
    for_each_json (entry, settings.clients)
        if (add_identity(files, entry, err) < 0)
            return fail_within(err, "network.tlsTerminate.clientCertificates");
    return 0;
}
