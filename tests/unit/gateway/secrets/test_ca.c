#include "gateway/secrets/ca.h"
#include "gateway/secrets/pem.h"
#include "unit/gateway/secrets/fixture.h"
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
    assert_int_equal(ca_open(&rig->policy, CA_FOR_ELSEWHERE, NULL, rig->ends[1], &ca, &rig->err),
                     0);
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

static void test_the_root_can_have_no_authority_beneath_it(void **state)
{
    (void)state;
    autorig struct rig rig = rig_new();
    ca_free(open_ca(&rig));
    const char *text = rig_seen(&rig, PROVIDED_DIR "/ca.pem");
    assert_null(strstr(text, "PRIVATE"));
    BIO *reader = BIO_new_mem_buf(text, -1);
    X509 *root = PEM_read_bio_X509(reader, NULL, NULL, NULL);
    uint32_t wanted = EXFLAG_CA | EXFLAG_SS;
    assert_int_equal(X509_get_extension_flags(root) & (wanted | EXFLAG_INVALID), wanted);
    assert_int_equal(X509_get_pathlen(root), 0);
    assert_int_equal(X509_get_key_usage(root),
                     KU_DIGITAL_SIGNATURE | KU_KEY_CERT_SIGN | KU_CRL_SIGN);
    X509_free(root);
    BIO_free(reader);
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
        cmocka_unit_test(test_the_root_can_have_no_authority_beneath_it),
        cmocka_unit_test(test_only_certificates_are_copied_from_pem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
