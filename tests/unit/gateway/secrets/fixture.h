/* A gateway's secrets without the gateway: a policy, an environment, and what was provided. */
#pragma once

#include "gateway/secrets/injection.h"
#include "gateway/secrets/secret.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"
#include "unit/lib/policy/fixture.h"

#include <fcntl.h>

#define REAL "ghp_Zq8Lm2Xw9Kd4Tn7Vb1Rc6Hy3Js5Pf0GaEuOi"
#define FOR_API "{\"injectHosts\": [\"api.test\"]}"

struct rig {
    struct policy policy;
    struct strv environment; /* writable, as a process's own is */
    struct strv variables;   /* as secrets_open() leaves them */
    int ends[2];
    json_t *provided; /* variables and files by name: text, or null for removed and hidden */
    struct buf warnings;
    struct secrets *secrets;
    struct error err;
};

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

static inline struct rig rig_new(void)
{
    struct rig rig = {.policy = test_policy(), .provided = json_object()};
    require(msg_pair(rig.ends) == 0 && fcntl(rig.ends[0], F_SETFL, O_NONBLOCK) == 0);
    strv_add(&rig.environment, "PATH=/usr/bin:/bin");
    return rig;
}

static inline void rig_free(struct rig *rig)
{
    secrets_free(rig->secrets);
    policy_free(&rig->policy);
    strv_free(&rig->environment);
    free(rig->variables.items);
    close_fd(&rig->ends[0]);
    close_fd(&rig->ends[1]);
    json_decref(rig->provided);
    buf_free(&rig->warnings);
}

#define autorig __attribute__((cleanup(rig_free)))

static inline void rig_variable(struct rig *rig, const char *name, const char *value,
                                const char *detail)
{
    if (value)
        strv_add_owned(&rig->environment, xasprintf("%s=%s", name, value));
    if (detail)
        add_entry(&rig->policy, KEY_SECRET_ENV, name, detail);
}

static inline void rig_collect(struct rig *rig)
{
    automsg struct msg msg = {0};
    while (msg_receive(rig->ends[0], &msg) > 0) {
        char *name = msg.body.data;
        char *end = name + strcspn(name, msg.type == MSG_PROVIDE_ENV ? "=" : "");
        if (msg.type == MSG_EVENT) {
            buf_add_text(&rig->warnings, name);
            continue;
        }
        size_t rest = msg.body.len - (size_t)(end - name);
        *end = '\0';
        (void)json_object_set_new(rig->provided, name,
                                  rest ? json_stringn_nocheck(end + 1, rest - 1) : json_null());
    }
}

static inline int rig_open(struct rig *rig)
{
    size_t size = (rig->environment.count + 1) * sizeof(char *);
    rig->variables.items = memcpy(xmalloc(size), rig->environment.items, size);
    char **own = environ;
    environ = rig->variables.items;
    int result = secrets_open(&rig->policy, rig->ends[1], &rig->secrets, &rig->err);
    environ = own;
    rig_collect(rig);
    return result;
}

/* NULL unless text was provided. */
static inline const char *rig_seen(const struct rig *rig, const char *name)
{
    return json_string_value(json_object_get(rig->provided, name));
}

static inline struct host host_of(const char *name)
{
    struct host host;
    struct error err;
    require(host_parse(name, strlen(name), &host, &err) == 0);
    return host;
}

static inline void release_injection(struct injection **injection)
{
    injection_free(*injection);
}

#define autoinjection __attribute__((cleanup(release_injection)))
#define autorequest __attribute__((cleanup(http_request_free)))
#define autoresponse __attribute__((cleanup(http_response_free)))

static inline struct injection *rig_exchange(const struct rig *rig, const char *name)
{
    struct host host = host_of(name);
    return injection_begin(rig->secrets, &host, 443, true);
}

/* `text` is lines of NAME:VALUE. */
static inline void add_fields(struct http_fields *fields, const char *text)
{
    autostrv struct strv lines = {0};
    strv_split(&lines, text, "\n");
    for_each_string (line, &lines) {
        size_t len = strcspn(*line, ":");
        const char *value = *line + len + ((*line)[len] == ':');
        http_fields_add_bytes(fields, *line, len, value, strlen(value));
    }
}

static inline struct http_request request_of(const char *method, const char *target,
                                             const char *fields)
{
    struct http_request request = {.method = xstrdup(method),
                                   .authority = xstrdup("api.test"),
                                   .target = xstrdup(target),
                                   .has_body = !streq(method, "GET")};
    add_fields(&request.fields, fields);
    return request;
}

/* Feeds `body` in pieces of `step` bytes, as the HTTP engines do. */
static inline int scrub_in_steps(struct injection *injection, struct cursor body, size_t step,
                                 struct buf *out, struct error *err)
{
    int result = 0;
    struct cursor piece;
    do {
        require(cursor_take(&body, body.left < step ? body.left : step, &piece));
        while ((result = scrub_body(injection, &piece, body.left == 0, out, err)) > 0)
            continue;
    } while (result == 0 && body.left > 0);
    return result;
}
