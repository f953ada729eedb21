#include "secrets/ca.h"
#include "secrets/encode.h"
#include "secrets/pem.h"
#include "secrets/root.h"
#include "unit/secrets/fixture.h"
#include "unit/unit.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

/* As strict as OpenSSL gets, which is what Python asks for from 3.13. */
static int verify(const char *root_pem, X509 *leaf, const struct host *host)
{
    BIO *reader = BIO_new_mem_buf(root_pem, -1);
    X509 *root = PEM_read_bio_X509(reader, NULL, NULL, NULL);
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    assert_true(X509_STORE_add_cert(store, root) &&
                X509_STORE_CTX_init(context, store, leaf, NULL));
    X509_VERIFY_PARAM *wanted = X509_STORE_CTX_get0_param(context);
    X509_VERIFY_PARAM_set_auth_level(wanted, 3);
    assert_true(X509_VERIFY_PARAM_set_flags(wanted, X509_V_FLAG_X509_STRICT |
                                                        X509_V_FLAG_CHECK_SS_SIGNATURE) &&
                X509_VERIFY_PARAM_set_purpose(wanted, X509_PURPOSE_SSL_SERVER));
    assert_true(host->kind == HOST_NAME ? X509_VERIFY_PARAM_set1_host(wanted, host->text, 0)
                                        : X509_VERIFY_PARAM_set1_ip_asc(wanted, host->text));
    int result = X509_verify_cert(context) == 1 ? X509_V_OK : X509_STORE_CTX_get_error(context);
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    X509_free(root);
    BIO_free(reader);
    return result;
}

static struct ca *open_ca(struct rig *rig)
{
    struct ca *ca = NULL;
    assert_int_equal(ca_open(&rig->policy, CA_FOR_ELSEWHERE, rig->ends[1], &ca, &rig->err), 0);
    rig_collect(rig);
    return ca;
}

static void test_leaves_verify_strictly_for_their_host_alone(void **state)
{
    (void)state;
    static const char *const names[] = {
        "api.test", "203.0.113.7", "2001:db8::7",
        "a-name-too-long-for-a-common-name.a-name-too-long-for-a-common-name.test"};
    autorig struct rig rig = rig_new();
    struct ca *ca = open_ca(&rig);
    const char *root = rig_seen(&rig, PROVIDED_DIR "/ca.pem");
    struct host other = host_of("other.test");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct host host = host_of(names[i]);
        struct leaf leaf;
        struct leaf again;
        assert_int_equal(ca_leaf(ca, &host, &leaf, &rig.err), 0);
        assert_int_equal(verify(root, leaf.certificate, &host), X509_V_OK);
        assert_int_equal(verify(root, leaf.certificate, &other), X509_V_ERR_HOSTNAME_MISMATCH);
        assert_int_equal(X509_check_private_key(leaf.certificate, leaf.key), 1);
        assert_int_equal(ca_leaf(ca, &host, &again, &rig.err), 0);
        assert_ptr_equal(again.certificate, leaf.certificate);
    }
    assert_non_null(strstr(rig_seen(&rig, rig_seen(&rig, "SSL_CERT_FILE")), root));
    ca_free(ca);
}

/* OpenSSL keeps the bytes that it read, unless it is told to encode the fields again. */
static void assert_canonical(X509 *root, const struct buf *der)
{
    uint8_t *again = NULL;
    assert_true(i2d_re_X509_tbs(root, NULL) > 0);
    assert_int_equal(i2d_X509(root, &again), der->len);
    assert_memory_equal(again, der->data, der->len);
    OPENSSL_free(again);
}

static void assert_constrained(X509 *root)
{
    uint32_t wanted = EXFLAG_CA | EXFLAG_SS;
    assert_int_equal(X509_get_extension_flags(root) & (wanted | EXFLAG_INVALID), wanted);
    assert_int_equal(X509_get_pathlen(root), 0);
    assert_int_equal(X509_get_key_usage(root),
                     KU_DIGITAL_SIGNATURE | KU_KEY_CERT_SIGN | KU_CRL_SIGN);
    assert_int_equal(ASN1_STRING_type(X509_get0_serialNumber(root)), V_ASN1_INTEGER);
    assert_int_equal(ASN1_STRING_length(X509_get0_serialNumber(root)), 16);
    assert_int_equal(X509_cmp_current_time(X509_get0_notBefore(root)), -1);
    assert_int_equal(X509_cmp_current_time(X509_get0_notAfter(root)), 1);
}

/* Adds what must never repeat. Returns whether r or s has a zero as the first of its 32 bytes. */
static bool note_random_parts(X509 *root, struct strv *seen)
{
    const ASN1_BIT_STRING *bits = NULL;
    X509_get0_signature(&bits, NULL, root);
    const uint8_t *at = ASN1_STRING_get0_data(bits);
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &at, ASN1_STRING_length(bits));
    const ASN1_STRING *key = X509_get0_pubkey_bitstr(root);
    const ASN1_STRING *serial = X509_get0_serialNumber(root);
    uint8_t r[32];
    assert_int_equal(BN_bn2binpad(ECDSA_SIG_get0_r(signature), r, sizeof r), sizeof r);
    /* r is a point's x, as is the public key after its first byte. */
    const uint8_t *parts[] = {r, ASN1_STRING_get0_data(key) + 1, ASN1_STRING_get0_data(serial)};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        autobuf struct buf text = {0};
        encode_hex(&text, cursor_over(parts[i], 16));
        assert_false(strv_contains(seen, text.data));
        strv_add(seen, text.data);
    }
    bool is_short = r[0] == 0 || BN_num_bytes(ECDSA_SIG_get0_s(signature)) < 32;
    ECDSA_SIG_free(signature);
    return is_short;
}

/* It goes on until it has met numbers with a leading zero, which DER writes differently. */
static void test_every_root_is_canonical_and_signed_by_its_key(void **state)
{
    (void)state;
    autostrv struct strv seen = {0};
    int short_ones = 0;
    for (int round = 0; round < 600 || short_ones < 4; round++) {
        autobuf struct buf der = {0};
        autosecret struct secret *secret = NULL;
        struct error err;
        assert_true(round < 10000);
        assert_int_equal(root_make(&der, &secret, &err), 0);
        const uint8_t *at = (const uint8_t *)der.data;
        X509 *root = d2i_X509(NULL, &at, (long)der.len);
        struct cursor key_der = secret_reveal(secret);
        EVP_PKEY *key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &key_der.at, (long)key_der.left);
        assert_true(root && key);
        assert_int_equal(X509_check_private_key(root, key), 1);
        assert_int_equal(X509_self_signed(root, 1), 1);
        assert_canonical(root, &der);
        assert_constrained(root);
        short_ones += note_random_parts(root, &seen);
        EVP_PKEY_free(key);
        X509_free(root);
    }
}

static void test_only_certificates_are_copied_from_pem(void **state)
{
    (void)state;
    static const char certificate[] =
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    autofree char *text =
        xasprintf("-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nBBBB\n"
                  "-----END PRIVATE KEY-----\n%snote\n",
                  certificate);
    autobuf struct buf out = {0};
    assert_int_equal(pem_copy(&out, bytes_of_text(text)), 1);
    assert_string_equal(out.data, certificate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_leaves_verify_strictly_for_their_host_alone),
        cmocka_unit_test(test_every_root_is_canonical_and_signed_by_its_key),
        cmocka_unit_test(test_only_certificates_are_copied_from_pem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
