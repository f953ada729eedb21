#include "gateway/secrets/ca.h"

#include "gateway/secrets/digest.h"
#include "gateway/secrets/encode.h"
#include "gateway/secrets/exposure.h"
#include "gateway/secrets/pem.h"
#include "gateway/secrets/trust.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/net/authority.h"
#include "lib/policy/tls_settings.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <time.h>

#define DAMAGED                                                                                    \
    "bawn's certificate authority is damaged; remove ~/.local/state/bawn/authority, and the next " \
    "run makes a new one"

enum {
    MOST_LEAVES = 256,
    DAY = 24 * 60 * 60,
    LEAF_LIFETIME = 30 * DAY,
    ROOT_LIFETIME = 3650 * DAY,
    MOST_KEPT_BYTES = 4096,
};

struct cached {
    struct host host;
    X509 *certificate;
    time_t issued;
};

struct ca {
    struct secret *unparsed; /* bawn's own certificate and key in PEM, until the first leaf */
    X509 *certificate;
    EVP_PKEY *key;
    STACK_OF(X509) * chain;
    EVP_PKEY *leaf_key; /* shared by all leaves: it never leaves the process either */
    struct cached leaves[MOST_LEAVES];
    size_t issued;
};

struct extension {
    int nid;
    const char *value;
};

static const struct extension root_extensions[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,digitalSignature,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {NID_undef, NULL},
};

static const struct extension leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid,issuer"},
    {NID_undef, NULL},
};

static int fail_openssl(struct error *err, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return fail(err, "%s: %s", what, reason ? reason : "OpenSSL gave no reason");
}

/* The first certificate is the authority. If it is not a root, all are sent with each leaf. */
static int parse_certificates(struct ca *ca, struct cursor text, struct error *err)
{
    ca->chain = sk_X509_new_null();
    for (struct cursor base64; pem_next(&text, &base64);) {
        autobuf struct buf der = {0};
        bool decoded = decode_base64(&der, base64);
        const uint8_t *at = (const uint8_t *)buf_text(&der);
        X509 *certificate = decoded ? d2i_X509(NULL, &at, (long)der.len) : NULL;
        if (!certificate || sk_X509_push(ca->chain, certificate) <= 0) {
            X509_free(certificate);
            return fail_openssl(err, "a certificate cannot be read");
        }
    }
    if (sk_X509_num(ca->chain) <= 0 || !X509_up_ref(sk_X509_value(ca->chain, 0)))
        return fail(err, "there is no PEM certificate");
    ca->certificate = sk_X509_value(ca->chain, 0);
    if (X509_self_signed(ca->certificate, 0) == 1)
        sk_X509_pop_free(steal(ca->chain), X509_free);
    if (X509_check_ca(ca->certificate) == 0)
        return fail(err, "the certificate is not an authority's (basicConstraints CA:TRUE)");
    if (ASN1_TIME_cmp_time_t(X509_get0_notAfter(ca->certificate), time(NULL)) <= 0)
        return fail(err, "the certificate has expired");
    return 0;
}

static int adopt(struct ca *ca, struct cursor certificates, struct cursor key, struct buf *pem,
                 struct error *err)
{
    if (parse_certificates(ca, certificates, err) < 0)
        return -1;
    (void)pem_copy(pem, certificates);
    BIO *reader = BIO_new_mem_buf(key.at, (int)key.left);
    /* The empty password keeps OpenSSL from asking for one on the terminal. */
    char password[] = "";
    ca->key = reader ? PEM_read_bio_PrivateKey(reader, NULL, NULL, password) : NULL;
    BIO_free(reader);
    bool matches = ca->key && X509_check_private_key(ca->certificate, ca->key) == 1;
    ERR_clear_error();
    if (!ca->key)
        return fail(err, "there is no unencrypted PEM private key");
    return matches ? 0 : fail(err, "the key does not belong to the certificate");
}

static int adopt_files(struct ca *ca, const struct policy *policy, const char *certificate_path,
                       const char *key_path, struct buf *pem, struct error *err)
{
    autowipe struct buf certificates = {0};
    autowipe struct buf key = {0};
    if (read_private_file(policy, certificate_path, &certificates, err) < 0 ||
        read_private_file(policy, key_path, &key, err) < 0)
        return fail_within(err, "tlsTerminate");
    if (adopt(ca, bytes_of_buf(&certificates), bytes_of_buf(&key), pem, err) < 0)
        return fail_within(err, "caCertPath %s and caKeyPath %s", certificate_path, key_path);
    return 0;
}

static bool add_to_name(X509_NAME *name, int nid, const char *text)
{
    return X509_NAME_add_entry_by_NID(name, nid, MBSTRING_ASC, (const uint8_t *)text, -1, -1, 0);
}

/* An unsigned certificate for `key`, or NULL. `common_name` may be NULL. */
static X509 *draft(const char *common_name, EVP_PKEY *key, long lifetime)
{
    uint64_t serial = 0;
    random_bytes(&serial, sizeof serial);
    X509 *certificate = X509_new();
    X509_NAME *subject = X509_NAME_new();
    if (!certificate || !subject || !add_to_name(subject, NID_organizationName, "bawn sandbox") ||
        (common_name && !add_to_name(subject, NID_commonName, common_name)) ||
        !X509_set_subject_name(certificate, subject) ||
        !X509_set_version(certificate, X509_VERSION_3) ||
        !ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1ULL << 63) ||
        !X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) ||
        !X509_gmtime_adj(X509_getm_notAfter(certificate), lifetime) ||
        !X509_set_pubkey(certificate, key))
        X509_free(steal(certificate));
    X509_NAME_free(subject);
    return certificate;
}

static bool sign(X509 *certificate, const struct extension *extensions, X509 *issuer, EVP_PKEY *key)
{
    if (!X509_set_issuer_name(certificate, X509_get_subject_name(issuer)))
        return false;
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (const struct extension *each = extensions; each->value; each++) {
        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, each->nid, each->value);
        bool added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
        if (!added)
            return false;
    }
    /* With no digest named, each kind of key takes its own default. */
    return X509_sign(certificate, key, NULL) > 0;
}

/* Names differ, so that a store which outlives one authority never takes the next for it. */
static int make_root(struct ca *ca, struct error *err)
{
    uint32_t number = 0;
    random_bytes(&number, sizeof number);
    autofree char *name = xasprintf("bawn sandbox CA %08x", number);
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *root = key ? draft(name, key, ROOT_LIFETIME) : NULL;
    BIO *writer = BIO_new(BIO_s_secmem());
    if (root && writer && sign(root, root_extensions, root, key) &&
        PEM_write_bio_X509(writer, root) &&
        PEM_write_bio_PrivateKey(writer, key, NULL, NULL, 0, NULL, NULL)) {
        char *text = NULL;
        long len = BIO_get_mem_data(writer, &text);
        ca->unparsed = secret_new(cursor_over(text, (size_t)len));
    }
    BIO_free(writer);
    X509_free(root);
    EVP_PKEY_free(key);
    return ca->unparsed ? 0 : fail_openssl(err, "cannot make a certificate authority");
}

static bool read_kept(struct ca *ca, int file)
{
    autowipe struct buf text = {0};
    ssize_t got = pread(file, buf_reserve(&text, MOST_KEPT_BYTES), MOST_KEPT_BYTES, 0);
    buf_commit(&text, got > 0 ? (size_t)got : 0);
    if (strstr(buf_text(&text), "-----END PRIVATE KEY-----"))
        ca->unparsed = secret_take(&text);
    return ca->unparsed != NULL;
}

/* Nothing is made in another user's home, as under `sudo -E`. Of two runs that get here at once,
 * each goes on with its own authority, and the later one's stays. */
static bool keep_root(const struct ca *ca, const char *directory)
{
    struct stat status;
    free(nearest_directory(directory, &status));
    autofree char *path = path_join(directory, AUTHORITY_FILE);
    struct cursor text = secret_reveal(ca->unparsed);
    struct error ignored;
    return status.st_uid == geteuid() && make_directories(directory, S_IRWXU, &ignored) == 0 &&
           replace_file(path, text.at, text.left, S_IRUSR | S_IWUSR, &ignored) == 0;
}

/* Sets *directory to NULL unless the authority is the one that is kept there. */
static int load(struct ca *ca, const struct policy *policy, const char **directory, struct buf *pem,
                struct error *err)
{
    const struct tls_settings tls = tls_settings_of(policy);
    const char *both = tls.authority_pem;
    const char *state = steal(*directory);
    if (both && adopt(ca, bytes_of_text(both), bytes_of_text(both), pem, err) < 0)
        return fail_within(err, "the certificate authority");
    if (both)
        return 0;
    if (tls.certificate_path && tls.key_path)
        return adopt_files(ca, policy, tls.certificate_path, tls.key_path, pem, err);
    autoclose int file = state ? authority_open(state) : -1;
    bool found = file >= 0 && read_kept(ca, file);
    if (!found && make_root(ca, err) < 0)
        return -1;
    if (found || (state && keep_root(ca, state)))
        *directory = state;
    (void)pem_copy(pem, secret_reveal(ca->unparsed));
    return 0;
}

int ca_open(const struct policy *policy, enum ca_clients clients, const char *directory,
            int channel, struct ca **out, struct error *err)
{
    struct ca *ca = xcalloc(1, sizeof *ca);
    autobuf struct buf pem = {0};
    if (load(ca, policy, &directory, &pem, err) < 0 ||
        trust_provide(policy, clients, bytes_of_buf(&pem), directory, channel, err) < 0)
        ca_free(steal(ca));
    *out = ca;
    return ca ? 0 : -1;
}

int ca_open_trusted(int file, struct ca **out, struct error *err)
{
    *out = xcalloc(1, sizeof **out);
    if (read_kept(*out, file))
        return 0;
    ca_free(steal(*out));
    return fail(err, DAMAGED);
}

static int prepare(struct ca *ca, struct error *err)
{
    autosecret struct secret *text = steal(ca->unparsed);
    autobuf struct buf unused = {0};
    if (text && adopt(ca, secret_reveal(text), secret_reveal(text), &unused, err) < 0)
        EVP_PKEY_free(steal(ca->key));
    if (!ca->key)
        return fail(err, DAMAGED);
    if (!ca->leaf_key)
        ca->leaf_key = EVP_EC_gen("P-256");
    return ca->leaf_key ? 0 : fail_openssl(err, "cannot set up the certificate authority");
}

/* Built from the parsed host, since OpenSSL's text form would read a comma as a second name. */
static bool add_host(X509 *leaf, const struct host *host)
{
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    GENERAL_NAME *name = a2i_GENERAL_NAME(
        NULL, NULL, NULL, host->kind == HOST_NAME ? GEN_DNS : GEN_IPADD, host->text, 0);
    bool added = names && name && sk_GENERAL_NAME_push(names, name) > 0;
    if (!added)
        GENERAL_NAME_free(name);
    added =
        added && X509_add1_ext_i2d(leaf, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
    GENERAL_NAMES_free(names);
    return added;
}

static X509 *make_leaf(const struct ca *ca, const struct host *host)
{
    bool fits = host->kind == HOST_NAME && strlen(host->text) <= ub_common_name;
    X509 *leaf = draft(fits ? host->text : NULL, ca->leaf_key, LEAF_LIFETIME);
    if (leaf && !(add_host(leaf, host) && sign(leaf, leaf_extensions, ca->certificate, ca->key)))
        X509_free(steal(leaf));
    return leaf;
}

static struct cached *find_cached(struct ca *ca, const struct host *host)
{
    time_t now = time(NULL);
    for (size_t i = 0; i < MOST_LEAVES && ca->leaves[i].certificate; i++)
        if (host_equal(&ca->leaves[i].host, host) && labs(now - ca->leaves[i].issued) < DAY)
            return &ca->leaves[i];
    return NULL;
}

int ca_leaf(struct ca *ca, const struct host *host, struct leaf *leaf, struct error *err)
{
    if (prepare(ca, err) < 0)
        return -1;
    struct cached *cached = find_cached(ca, host);
    if (!cached) {
        X509 *certificate = make_leaf(ca, host);
        if (!certificate)
            return fail_openssl(err, "cannot issue a certificate");
        cached = &ca->leaves[ca->issued++ % MOST_LEAVES];
        X509_free(cached->certificate);
        *cached = (struct cached){.host = *host, .certificate = certificate, .issued = time(NULL)};
    }
    *leaf =
        (struct leaf){.certificate = cached->certificate, .key = ca->leaf_key, .chain = ca->chain};
    return 0;
}

void ca_free(struct ca *ca)
{
    if (!ca)
        return;
    for (size_t i = 0; i < MOST_LEAVES; i++)
        X509_free(ca->leaves[i].certificate);
    EVP_PKEY_free(ca->leaf_key);
    sk_X509_pop_free(ca->chain, X509_free);
    EVP_PKEY_free(ca->key);
    X509_free(ca->certificate);
    secret_free(&ca->unparsed);
    free(ca);
}
