/* An agent's OAuth sign-in. The real tokens stay in the user's own file, which is read again for
 * each request, so a stand-in always means the present token, whoever renewed it last.
 *
 * A request to the token endpoint is a renewal if it has the stand-in of the refresh token, and
 * otherwise a first sign-in. Either way the tokens of the reply go to the user's file, and the
 * agent gets stand-ins. */
#pragma once

#include "gateway/http/message.h"
#include "gateway/secrets/vault.h"

/* Adds one of the agent's sign-ins to `secrets`, before the gateway confines itself, unless a rule
 * hides its file. */
MUST_USE int sign_in_open(struct secrets *secrets, const struct policy *policy, const json_t *agent,
                          json_t *how, struct error *err);
/* Frees the whole list. */
void sign_ins_free(struct sign_in *first);
struct sign_in *sign_in_next(const struct sign_in *sign_in);

/* The file's name in the agent's directory. */
const char *sign_in_name(const struct sign_in *sign_in);
/* Replaces the tokens in the content of that file, and adds the places of those that it has. */
void sign_in_mask(struct sign_in *sign_in, json_t *root, struct strv *places);

bool sign_in_covers(const struct sign_in *sign_in, const struct host *host, uint16_t port);
/* Reads the file again. Gives the tokens to put in a request's head, and those that are only to be
 * scrubbed. Both are borrowed until the next call. */
void sign_in_values(struct sign_in *sign_in, struct values **injected, struct values **scrubbed);

bool sign_in_is_token_request(const struct sign_in *sign_in, const struct host *host, uint16_t port,
                              const struct http_request *request);
/* Adds the body to send in place of `body`. Returns 1 while another program is renewing the
 * sign-in. After 0, call sign_in_end() when the exchange is over. */
MUST_USE int sign_in_begin(struct sign_in *sign_in, const struct http_request *request,
                           struct cursor body, struct buf *out, struct error *err);
/* Stores the tokens of the server's reply, and adds the reply with their stand-ins. */
MUST_USE int sign_in_take_reply(struct sign_in *sign_in, struct cursor reply, struct buf *out,
                                struct error *err);
void sign_in_end(struct sign_in *sign_in);
