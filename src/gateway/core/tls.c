#include "gateway/core/tls.h"

#include "gateway/inspect/inspect_limit.h"
#include "gateway/secrets/ca.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/net/trust_stores.h"
#include "lib/policy/request.h"
#include "lib/policy/roots.h"
#include "lib/policy/tls_settings.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define H2_THEN_H1 "\002h2\010http/1.1"
#define ONLY_H1 "\010http/1.1"

enum {
    USUAL_KEY_BYTES = 64 << 10,
};

struct client_identity {
    json_t *hosts;
    char *path; /* of the certificate, for messages */
    struct buf certificate;
    struct buf key;
};

struct tls {
    struct strv roots;       /* PEM texts: extraCaCertPaths, SSL_CERT_FILE and its kin */
    struct strv directories; /* hashed directories of roots */
    struct client_identity *identities;
    size_t identity_count;
    SSL_CTX *accepting;
    SSL_CTX *connecting;
    bool has_system_bundle;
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

void tls_root_paths(const struct tls *tls, struct strv *paths)
{
    strv_extend(paths, tls->directories.items);
    const char *bundle = trust_system_bundle();
    if (bundle)
        strv_add(paths, bundle);
}

static void add_roots(struct tls *tls, const char *path, struct strv *seen)
{
    autofree char *real = path && path[0] == '/' ? realpath(path, NULL) : NULL;
    if (!real || strv_contains(seen, real))
        return;
    strv_add(seen, real);
    autobuf struct buf text = {0};
    struct error ignored;
    if (read_file(AT_FDCWD, real, MOST_PEM_BYTES, &text, &ignored) == 0)
        strv_add_owned(&tls->roots, buf_take(&text));
}

static void add_roots_of_variables(struct tls *tls, struct strv *seen)
{
    for (char **entry = environ; entry && *entry; entry++) {
        autofree char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (names_file_of_roots(name))
            add_roots(tls, getenv(name), seen);
    }
}

static int add_identity(struct tls *tls, const json_t *entry, struct error *err)
{
    const char *certificate = json_text(entry, "certPath");
    const char *key = json_text(entry, "keyPath");
    if (!certificate || !key)
        return fail(err, "an entry needs certPath and keyPath");
    struct client_identity *identity =
        array_add(tls->identities, tls->identity_count,
                  (struct client_identity){json_deep_copy(json_object_get(entry, "hosts")),
                                           .path = xstrdup(certificate)});
    /* Growing would leave copies of the key behind. */
    (void)buf_reserve(&identity->key, 2 * USUAL_KEY_BYTES);
    if (read_file(AT_FDCWD, certificate, MOST_PEM_BYTES, &identity->certificate, err) < 0)
        return -1;
    return read_file(AT_FDCWD, key, USUAL_KEY_BYTES, &identity->key, err);
}

int tls_open(struct gateway *gateway, struct error *err)
{
    struct tls *tls = gateway->tls = xcalloc(1, sizeof *tls);
    autostrv struct strv seen = {0};
    if (trust_system_bundle())
        strv_add_owned(&seen, real_path(trust_system_bundle()));
    add_directories(&tls->directories);
    add_roots_of_variables(tls, &seen);
    const struct tls_settings settings = tls_settings_of(&gateway->rules->policy);
    for_each_json (path, settings.extra_roots)
        add_roots(tls, json_string_value(path), &seen);
    for_each_json (entry, settings.clients)
        if (add_identity(tls, entry, err) < 0)
            return fail_within(err, "network.tlsTerminate.clientCertificates");
    return 0;
}

void tls_wipe_keys(struct tls *tls)
{
    for (size_t i = 0; i < tls->identity_count; i++)
        explicit_bzero(tls->identities[i].key.data, tls->identities[i].key.len);
}

/* Takes OpenSSL's first error, and forgets the rest. */
static const char *last_problem(void)
{
    const char *text = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return text ? text : "the connection ended";
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        (void)SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* HTTP's own framing shows a message that was cut short, and many peers send no close_notify.
     */
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, (size_t)4 * SSL3_RT_MAX_PACKET_SIZE);
    return context;
}

static int choose_protocol(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_len,
                           const uint8_t *offered, unsigned offered_len, void *arg)
{
    (void)ssl, (void)arg;
    static const uint8_t known[] = H2_THEN_H1 "\010http/1.0";
    if (offered_len > 0 &&
        SSL_select_next_proto((uint8_t **)chosen, chosen_len, known, sizeof known - 1, offered,
                              offered_len) == OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_OK;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL *tls_accept(const struct conn *conn, struct error *err)
{
    struct tls *tls = conn->gateway->tls;
    struct leaf leaf;
    if (!conn->gateway->ca) {
        error_set(err, 0, "TLS must be terminated, and the command was given no CA to trust");
        return NULL;
    }
    if (ca_leaf(conn->gateway->ca, conn_server_name(conn), &leaf, err) < 0)
        return NULL;
    if (!tls->accepting && (tls->accepting = new_context(TLS_server_method()))) {
        (void)SSL_CTX_set_num_tickets(tls->accepting, 0);
        SSL_CTX_set_alpn_select_cb(tls->accepting, choose_protocol, NULL);
    }
    SSL *ssl = tls->accepting ? SSL_new(tls->accepting) : NULL;
    if (ssl) {
        SSL_set_accept_state(ssl);
        SSL_set0_rbio(ssl, BIO_new(BIO_s_mem()));
    }
    if (ssl && BIO_write(SSL_get_rbio(ssl), conn->early.data, (int)conn->early.len) > 0 &&
        SSL_set_wfd(ssl, conn->client) &&
        SSL_use_cert_and_key(ssl, leaf.certificate, leaf.key, leaf.chain, 1))
        return ssl;
    error_set(err, 0, "cannot terminate TLS: %s", last_problem());
    SSL_free(ssl);
    return NULL;
}

/* Returns the certificates of a PEM text in their order. It skips whatever else is there. */
static STACK_OF(X509) * read_certificates(const char *text)
{
    STACK_OF(X509) *list = sk_X509_new_null();
    BIO *source = BIO_new_mem_buf(text, -1);
    for (X509 *each; source && (each = PEM_read_bio_X509_AUX(source, NULL, NULL, (char *)""));)
        if (!sk_X509_push(list, each))
            X509_free(each);
    BIO_free(source);
    ERR_clear_error();
    return list;
}

/* The hashed directory costs one small file a root. The system's bundle is parsed whole, so it is
 * tried only once a server has failed without it. */
static int verify_chain(X509_STORE_CTX *check, void *arg)
{
    struct tls *tls = arg;
    if (X509_verify_cert(check) > 0)
        return 1;
    const char *bundle = tls->has_system_bundle ? NULL : trust_system_bundle();
    X509_STORE *store = X509_STORE_CTX_get0_store(check);
    tls->has_system_bundle = true;
    if (!bundle || !X509_STORE_load_file(store, bundle))
        return 0;
    X509_STORE_CTX *again = X509_STORE_CTX_new();
    bool valid = again &&
                 X509_STORE_CTX_init(again, store, X509_STORE_CTX_get0_cert(check),
                                     X509_STORE_CTX_get0_untrusted(check)) &&
                 X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(again),
                                        X509_STORE_CTX_get0_param(check)) &&
                 X509_verify_cert(again) > 0;
    if (again && (valid || X509_STORE_CTX_get_error(again) != X509_V_OK))
        X509_STORE_CTX_set_error(check, X509_STORE_CTX_get_error(again));
    X509_STORE_CTX_free(again);
    return valid;
}

static SSL_CTX *new_connecting_context(struct tls *tls)
{
    SSL_CTX *context = new_context(TLS_client_method());
    if (!context)
        return NULL;
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    for_each_string (directory, &tls->directories)
        (void)X509_STORE_load_path(store, *directory);
    for_each_string (text, &tls->roots) {
        STACK_OF(X509) *roots = read_certificates(*text);
        for (int i = 0; i < sk_X509_num(roots); i++)
            (void)X509_STORE_add_cert(store, sk_X509_value(roots, i));
        sk_X509_pop_free(roots, X509_free);
    }
    /* What the user lists is trusted, even if it is not self-signed. */
    (void)X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify_chain, tls);
    ERR_clear_error();
    return context;
}

static bool use_identity(SSL *ssl, const struct client_identity *identity)
{
    STACK_OF(X509) *chain = read_certificates(buf_text(&identity->certificate));
    X509 *own = sk_X509_shift(chain);
    BIO *source = BIO_new_mem_buf(buf_text(&identity->key), -1);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, (char *)"") : NULL;
    bool used = own && key && SSL_use_cert_and_key(ssl, own, key, chain, 1);
    EVP_PKEY_free(key);
    BIO_free(source);
    X509_free(own);
    sk_X509_pop_free(chain, X509_free);
    return used;
}

static int identify(const struct tls *tls, const struct conn *conn, SSL *ssl, struct error *err)
{
    for (size_t i = 0; i < tls->identity_count; i++) {
        const struct client_identity *identity = &tls->identities[i];
        if (!request_host_is_listed(identity->hosts, &conn->host, conn->port))
            continue;
        if (use_identity(ssl, identity))
            return 0;
        ERR_clear_error();
        return fail(err,
                    "the client certificate %s cannot be used: it and its key must be PEM, "
                    "belong together and have no passphrase",
                    identity->path);
    }
    return 0;
}

static bool expect_host(SSL *ssl, const struct host *host)
{
    X509_VERIFY_PARAM *wanted = SSL_get0_param(ssl);
    if (host->kind != HOST_NAME)
        return X509_VERIFY_PARAM_set1_ip(wanted, host->address, host->kind == HOST_IPV4 ? 4 : 16);
    X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(wanted, host->text, 0) &&
           SSL_set_tlsext_host_name(ssl, host->text);
}

SSL *tls_new_client(struct tls *tls, const struct host *host, int fd)
{
    if (!tls->connecting)
        tls->connecting = new_connecting_context(tls);
    SSL *ssl = tls->connecting ? SSL_new(tls->connecting) : NULL;
    if (ssl && SSL_set_fd(ssl, fd) && expect_host(ssl, host))
        return ssl;
    SSL_free(ssl);
    return NULL;
}

/* OpenSSL calls this only when the server asks for a certificate. */
static int note_certificate_request(SSL *ssl, void *arg)
{
    (void)arg;
    if (!SSL_get_certificate(ssl))
        (void)SSL_set_app_data(ssl, "the server asks for a client certificate");
    return 1;
}

SSL *tls_connect(const struct conn *conn, int fd, bool offers_h2, struct error *err)
{
    const char *offer = offers_h2 ? H2_THEN_H1 : ONLY_H1;
    SSL *ssl = tls_new_client(conn->gateway->tls, conn_server_name(conn), fd);
    if (!ssl || SSL_set_alpn_protos(ssl, (const uint8_t *)offer, (unsigned)strlen(offer)) != 0) {
        error_set(err, 0, "cannot start TLS with the server: %s", last_problem());
    } else if (identify(conn->gateway->tls, conn, ssl, err) == 0) {
        /* OpenSSL decrypts in place, and only such a host can send a secret back. */
        if (conn_has_secret(conn))
            SSL_set_options(ssl, SSL_OP_CLEANSE_PLAINTEXT);
        SSL_set_cert_cb(ssl, note_certificate_request, NULL);
        SSL_set_connect_state(ssl);
        return ssl;
    }
    SSL_free(ssl);
    return NULL;
}

static int explain_client(struct error *err)
{
    int reason = ERR_GET_REASON(ERR_peek_error());
    const char *problem = last_problem();
    *err = (struct error){0};
    if (reason == SSL_R_NO_APPLICATION_PROTOCOL)
        error_set(err, 0, "the client speaks another protocol than HTTP inside TLS");
    else if (reason != 0)
        error_set(err, 0,
                  "the client's TLS handshake failed (%s); it may pin certificates, or keep roots "
                  "of its own that lack bawn's authority (/dev/.bawn/ca.pem in a sandbox)",
                  problem);
    return -1;
}

static int explain_server(SSL *ssl, struct error *err)
{
    long verified = SSL_get_verify_result(ssl);
    int reason = ERR_GET_REASON(ERR_peek_error());
    const char *problem = last_problem();
    if (verified != X509_V_OK)
        return fail(err,
                    "the server's certificate is not trusted (%s); a private CA belongs in "
                    "network.tlsTerminate.extraCaCertPaths",
                    X509_verify_cert_error_string(verified));
    error_set(err, 0, "the TLS handshake with the server failed (%s)", problem);
    if (reason == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL)
        err->code = EPROTONOSUPPORT;
    if (reason == SSL_R_TLSV1_ALERT_PROTOCOL_VERSION || reason == SSL_R_UNSUPPORTED_PROTOCOL)
        (void)SSL_set_app_data(ssl, "the server's TLS is older than 1.2");
    return -1;
}

/* A wrong name or date under a trusted root is no reason: that is how a server that hosts many
 * names answers one that it does not know. */
const char *tls_why_unreadable(const SSL *ssl)
{
    switch (SSL_get_verify_result(ssl)) {
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return "the server's certificate has a private root";
    default:
        return SSL_get_app_data(ssl);
    }
}

struct cursor tls_protocol(const SSL *ssl)
{
    const uint8_t *name = NULL;
    unsigned len = 0;
    SSL_get0_alpn_selected(ssl, &name, &len);
    return cursor_over(name, len);
}

int tls_handshake(SSL *ssl, struct error *err)
{
    ERR_clear_error();
    int state = SSL_get_error(ssl, SSL_do_handshake(ssl));
    if (state == SSL_ERROR_WANT_READ && SSL_get_rbio(ssl) != SSL_get_wbio(ssl)) {
        /* The early bytes are used up. */
        (void)SSL_set_rfd(ssl, SSL_get_wfd(ssl));
        state = SSL_get_error(ssl, SSL_do_handshake(ssl));
    }
    if (state == SSL_ERROR_WANT_READ || state == SSL_ERROR_WANT_WRITE)
        return 0;
    if (state == SSL_ERROR_NONE)
        return 1;
    return SSL_is_server(ssl) ? explain_client(err) : explain_server(ssl, err);
}

bool tls_chose_h2(const SSL *ssl)
{
    struct cursor name = tls_protocol(ssl);
    return name.left == 2 && memcmp(name.at, "h2", 2) == 0;
}

const char *tls_server_name(const SSL *ssl)
{
    return SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
}

void tls_abandon(SSL **ssl)
{
    SSL_free(steal(*ssl));
}
