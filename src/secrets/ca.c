#include "secrets/ca.h"

#include "base/mem.h"
#include "base/text.h"
#include "secrets/digest.h"
#include "secrets/encode.h"
#include "secrets/entries.h"
#include "secrets/exposure.h"
#include "secrets/pem.h"
#include "secrets/root.h"
#include "secrets/trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <time.h>

enum {
    MOST_LEAVES = 256,
    DAY = 24 * 60 * 60,
    LEAF_LIFETIME = 30 * DAY,
};

struct cached {
    struct host host;
    X509 *certificate;
    time_t issued;
};

struct ca {
    /* A run's own authority, until the first leaf is asked for. */
    struct buf root_der;
    struct secret *key_der;

    X509 *certificate;
    EVP_PKEY *key;
    STACK_OF(X509) * chain;
    EVP_PKEY *leaf_key; /* shared by all leaves: it never leaves the process either */
    struct cached leaves[MOST_LEAVES];
    size_t issued;
};

static const struct {
    int nid;
    const char *value;
} leaf_extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid,issuer"},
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
    if (X509_cmp_current_time(X509_get0_notAfter(ca->certificate)) <= 0)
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

static int load(struct ca *ca, const struct policy *policy, struct buf *pem, struct error *err)
{
    const struct rule *terminate = policy_get(policy, KEY_TLS_TERMINATE);
    const json_t *detail = terminate ? terminate->detail : NULL;
    /* No settings file can set this: it is a key and a certificate that came on a descriptor. */
    const char *both = json_text(detail, "caPem");
    const char *certificate_path = json_text(detail, "caCertPath");
    const char *key_path = json_text(detail, "caKeyPath");
    if (both && adopt(ca, bytes_of_text(both), bytes_of_text(both), pem, err) < 0)
        return fail_within(err, "the certificate authority");
    if (both)
        return 0;
    if (certificate_path && key_path)
        return adopt_files(ca, policy, certificate_path, key_path, pem, err);
    if (root_make(&ca->root_der, &ca->key_der, err) < 0)
        return -1;
    pem_add(pem, bytes_of_buf(&ca->root_der));
    return 0;
}

int ca_open(const struct policy *policy, enum ca_clients clients, int channel, struct ca **out,
            struct error *err)
{
    struct ca *ca = xcalloc(1, sizeof *ca);
    autobuf struct buf pem = {0};
    if (load(ca, policy, &pem, err) < 0 ||
        trust_provide(policy, clients, bytes_of_buf(&pem), channel, err) < 0)
        ca_free(steal(ca));
    *out = ca;
    return ca ? 0 : -1;
}

static bool prepare(struct ca *ca)
{
    if (!ca->certificate) {
        const uint8_t *at = (const uint8_t *)ca->root_der.data;
        ca->certificate = d2i_X509(NULL, &at, (long)ca->root_der.len);
    }
    if (ca->certificate && !ca->key) {
        struct cursor der = secret_reveal(ca->key_der);
        if (X509_self_signed(ca->certificate, 1) == 1)
            ca->key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &der.at, (long)der.left);
    }
    if (ca->key && !ca->leaf_key) {
        secret_free(&ca->key_der);
        ca->leaf_key = EVP_EC_gen("P-256");
    }
    return ca->leaf_key != NULL;
}

/* Built from the parsed host, since OpenSSL's text form would read a comma as a second name. */
static bool add_host(X509 *leaf, const struct host *host)
{
    bool named = host->kind == HOST_NAME;
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    GENERAL_NAME *name =
        a2i_GENERAL_NAME(NULL, NULL, NULL, named ? GEN_DNS : GEN_IPADD, host->text, 0);
    bool added = names && name && sk_GENERAL_NAME_push(names, name) > 0;
    if (!added)
        GENERAL_NAME_free(name);
    added =
        added && X509_add1_ext_i2d(leaf, NID_subject_alt_name, names, 0, X509V3_ADD_DEFAULT) == 1;
    GENERAL_NAMES_free(names);
    X509_NAME *subject = X509_get_subject_name(leaf);
    if (named && strlen(host->text) <= ub_common_name)
        added = added && X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_ASC,
                                                    (const uint8_t *)host->text, -1, -1, 0);
    return added && X509_NAME_add_entry_by_NID(subject, NID_organizationName, MBSTRING_ASC,
                                               (const uint8_t *)"bawn sandbox", -1, 0, 0);
}

static bool fill_leaf(const struct ca *ca, const struct host *host, X509 *leaf)
{
    uint64_t serial = 0;
    random_bytes(&serial, sizeof serial);
    if (!X509_set_version(leaf, X509_VERSION_3) ||
        !ASN1_INTEGER_set_uint64(X509_get_serialNumber(leaf), serial | 1ULL << 63) ||
        !X509_set_issuer_name(leaf, X509_get_subject_name(ca->certificate)) ||
        !X509_gmtime_adj(X509_getm_notBefore(leaf), -DAY) ||
        !X509_gmtime_adj(X509_getm_notAfter(leaf), LEAF_LIFETIME) ||
        !X509_set_pubkey(leaf, ca->leaf_key) || !add_host(leaf, host))
        return false;
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, ca->certificate, leaf, NULL, NULL, 0);
    for (size_t i = 0; i < ARRAY_LEN(leaf_extensions); i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_conf_nid(NULL, &context, leaf_extensions[i].nid, leaf_extensions[i].value);
        bool added = extension && X509_add_ext(leaf, extension, -1);
        X509_EXTENSION_free(extension);
        if (!added)
            return false;
    }
    /* With no digest named, each kind of key takes its own default. */
    return X509_sign(leaf, ca->key, NULL) > 0;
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
    if (!prepare(ca))
        return fail_openssl(err, "cannot set up the certificate authority");
    struct cached *cached = find_cached(ca, host);
    if (!cached) {
        X509 *certificate = X509_new();
        if (!certificate || !fill_leaf(ca, host, certificate)) {
            X509_free(certificate);
            return fail_openssl(err, "cannot issue a certificate");
        }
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
    secret_free(&ca->key_der);
    buf_free(&ca->root_der);
    free(ca);
}
