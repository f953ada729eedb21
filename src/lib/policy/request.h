/* Rules for HTTP requests, by method and path: network.{allow,ask,deny}{Read,Write}. */
#pragma once

#include "lib/policy/verdict.h"

/* What a verdict needs to know of a request. It borrows its strings. */
struct request {
    const char *method;
    struct host host;
    uint16_t port;
    bool tls;
    const char *target; /* "/path?query" as it was spelled, or "*" */
    /* A body, a method-override field or a protocol upgrade: even a GET is then a write. */
    bool carries_data;
};

/* The whole verdict, the host's included. */
struct verdict verdict_request(const struct policy *policy, const struct request *request);
/* The same for a host that is already admitted. */
struct verdict verdict_request_on_host(const struct policy *policy, const struct request *request);
/* Whether that verdict refuses the request for the way that its path is spelled. */
bool verdict_is_ambiguous(const struct verdict *verdict);

/* Whether the policy asks to read what is sent to this host over TLS: it has request rules or a
 * secret, or every host is inspected. */
bool request_host_is_inspected(const struct policy *policy, const struct host *host, uint16_t port);
/* Whether network.tlsTerminate.excludeDomains forbids that. */
bool request_host_is_excluded(const struct policy *policy, const struct host *host, uint16_t port);
/* Whether a JSON array of host patterns, which may be NULL, has a match. */
bool request_host_is_listed(const json_t *patterns, const struct host *host, uint16_t port);

/* Checks one entry of the list `key`, a string or an object. Gives the rule's `text` and `detail`,
 * which the caller owns. */
MUST_USE int request_rule_parse(enum key key, const json_t *entry, char **text, json_t **detail,
                                struct error *err);
/* The allowRead or allowWrite rule that lets this host be connected to, or NULL. Port 0 asks
 * about any port. */
const struct rule *request_rule_granting(const struct policy *policy, const struct host *host,
                                         uint16_t port);
/* Whether such a rule names the host itself, with no wildcard. */
bool request_rule_spells_out(const struct policy *policy, const struct host *host, uint16_t port);
/* The denyRead rule that leaves no request to this host allowed, or NULL. */
const struct rule *request_rule_refusing(const struct policy *policy, const struct host *host,
                                         uint16_t port);
/* A rule that cannot be enforced without reading this host's requests, or NULL. */
const struct rule *request_rule_watching(const struct policy *policy, const struct host *host,
                                         uint16_t port);

/* Fills the host, port, tls and target of `request` from an http or https URL; no scheme means
 * https. request->target points at *target, which the caller frees. */
MUST_USE int request_parse_url(const char *url, struct request *request, char **target,
                               struct error *err);
/* "METHOD URL" with any query cut to "?…", for events and messages. The caller frees it. */
MUST_USE char *request_describe(const struct request *request);
