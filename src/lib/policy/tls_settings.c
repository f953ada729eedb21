#include "lib/policy/tls_settings.h"

#include "lib/base/text.h"

struct tls_settings tls_settings_of(const struct policy *policy)
{
    const struct rule *rule = policy_get(policy, KEY_TLS_TERMINATE);
    const json_t *detail = rule ? rule->detail : NULL;
    return (struct tls_settings){
        .authority_pem = json_text(detail, "caPem"),
        .certificate_path = json_text(detail, "caCertPath"),
        .key_path = json_text(detail, "caKeyPath"),
        .extra_roots = json_object_get(detail, "extraCaCertPaths"),
        .clients = json_object_get(detail, "clientCertificates"),
        .most_tunnels = (int)json_integer_value(json_object_get(detail, "maxTunnels")),
        .handshake_ms = (int)json_integer_value(json_object_get(detail, "handshakeTimeoutMs")),
    };
}
