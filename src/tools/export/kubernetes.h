/* The parts of the Kubernetes export. kind_kubernetes.c puts them together. */
#pragma once

#include "tools/export/export.h"

/* Where the proxy's pod mounts the files of its Secret. */
#define KUBERNETES_SECRET_DIR "/run/bawn-secrets"

/* Zero-initialise it. */
struct kubernetes_proxy {
    char *settings;        /* the text of its settings file */
    struct strv variables; /* keys of its Secret that become its environment */
    struct strv file_keys; /* keys of its Secret that become files */
    struct strv files;     /* for each of those, the path on this machine */
    bool has_own_ca;
};

/* Splits the policy: the proxy gets the network and the secrets, and `result` names each rule that
 * neither it nor the agent's pod enforces. */
void kubernetes_plan_proxy(const struct policy *policy, bool has_guard,
                           struct kubernetes_proxy *proxy, struct export_result *result);
void kubernetes_proxy_free(struct kubernetes_proxy *proxy);

/* Adds the manifests. kubernetes_manifests.c shows the members of `values`; see yaml_fill(). */
void kubernetes_add_manifests(const json_t *values, struct export_result *result);
