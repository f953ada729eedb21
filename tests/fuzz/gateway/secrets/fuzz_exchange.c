/* A target, the fields of a request and those of its response, each ended by "|", then a body.
 * "@" in the request stands for the stand-in of the AWS key ID. */
#include "unit/gateway/secrets/fixture.h"

#include <assert.h>

static char *take_text(struct cursor *input, const char *stand_in)
{
    struct cursor part = {0};
    struct buf text = {0};
    for (size_t i = cursor_until(input, '|', &part) ? 0 : part.left; i < part.left; i++) {
        if (part.at[i] == '@')
            buf_add_text(&text, stand_in);
        else if (part.at[i] == '\n' || http_is_value(part.at + i, 1))
            buf_add_char(&text, (char)part.at[i]);
    }
    return buf_take(&text);
}

static void respond(struct injection *injection, const char *fields, struct cursor body)
{
    autoresponse struct http_response response = {.status = 200, .has_body = true};
    add_fields(&response.fields, fields);
    if (http_fields_get(&response.fields, "Upgrade"))
        response.upgrade = xstrdup("websocket");
    struct error err;
    scrub_head(injection, &response);
    enum response_plan plan = scrub_begin(injection, &response, &err);
    autobuf struct buf out = {0};
    if (plan == RESPONSE_REFUSED ||
        scrub_in_steps(injection, body, 1 + body.left % 23, &out, &err) < 0)
        return;
    if (response.fields.count == 0)
        assert(!bytes_find(bytes_of_buf(&out), bytes_of_text(REAL)) &&
               (plan == RESPONSE_RESIZED || out.len == body.left));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    autorig struct rig rig = rig_new();
    rig_variable(&rig, "AWS_ACCESS_KEY_ID", "AKIDEXAMPLE", FOR_API);
    rig_variable(&rig, "AWS_SECRET_ACCESS_KEY", REAL, FOR_API);
    require(rig_open(&rig) == 0);
    struct cursor input = cursor_over(data, size);
    autofree char *target = take_text(&input, rig_seen(&rig, "AWS_ACCESS_KEY_ID"));
    autofree char *asked = take_text(&input, rig_seen(&rig, "AWS_ACCESS_KEY_ID"));
    autofree char *answered = take_text(&input, REAL);
    autorequest struct http_request request = request_of("POST", target, asked);
    autoinjection struct injection *injection = rig_exchange(&rig, "api.test");
    enum request_plan plan = injection_request(injection, &request, &rig.err);
    if (plan == REQUEST_REFUSED ||
        (plan == REQUEST_HELD && injection_sign(injection, &request, input, &rig.err) < 0))
        return 0;
    respond(injection, answered, input);
    return 0;
}
