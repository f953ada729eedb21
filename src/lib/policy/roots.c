#include "lib/policy/roots.h"

#include "lib/base/text.h"

const char *const bundle_variables[] = {
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "DENO_CERT",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "NIX_SSL_CERT_FILE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "CONDA_SSL_VERIFY",
    "HEX_CACERTS_PATH",
    NULL,
};

bool names_file_of_roots(const char *variable)
{
    return text_match(variable, streq, bundle_variables) || streq(variable, NODE_ROOTS_VARIABLE);
}
