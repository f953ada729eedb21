/* An agent's OAuth sign-in. The real tokens stay in the user's own file, which is read again for
 * each request, so a stand-in always means the present token, whoever renewed it last.
 *
 * A request to the token endpoint is a renewal if it has the stand-in of the refresh token, and
 * otherwise a first sign-in. Either way the tokens of the reply go to the user's file, and the
 * agent gets stand-ins. */
#pragma once

#include "gateway/http/message.h"
#include "gateway/secrets/vault.h"

/* Adds an entry for one of the agent's sign-ins to `secrets`, before the gateway confines itself,
 * unless a rule hides its file. */
MUST_USE int sign_in_open(struct secrets *secrets, const struct policy *policy, const json_t *agent,
                          json_t *how, struct error *err);
/* Takes NULL. */
void sign_in_free(struct sign_in *sign_in);

/* If `name` is that of its file in the agent's directory: replaces the tokens in the file's
 * content, and adds the places of those that it has. */
void sign_in_mask(struct sign_in *sign_in, const char *name, json_t *root, struct strv *places);
/* Reads the file again, and returns its entry, whose values are now the present tokens. */
const struct entry *sign_in_read(struct sign_in *sign_in);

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
