#include "gateway/http/h1_parse.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <strings.h>

enum {
    MOST_METHOD_BYTES = 64,
    MOST_CHUNK_LINE = 4096,
    MOST_CHUNK_DIGITS = 15, /* so that a size fits in an int64_t */
};

static enum h1_result refuse(struct h1_problem *problem, int status, const char *reason)
{
    *problem = (struct h1_problem){.status = status, .reason = reason};
    return H1_BAD;
}

static char *copy(struct cursor text)
{
    return xstrndup((const char *)text.at, text.left);
}

/* Skips `prefix`, in any case, if the text starts with it. */
static bool skip(struct cursor *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return text->left >= len && strncasecmp((const char *)text->at, prefix, len) == 0 &&
           cursor_take(text, len, NULL);
}

/* A server's connection serves one client and its heads are written afresh, so what sloppy servers
 * send can be read without harm (RFC 9112 sections 2.2 and 5.1). */
enum rigour {
    STRICT,
    TOLERANT, /* of a bare line feed, and of blanks before a colon */
};

/* Takes one line, without its CRLF. */
static enum h1_result take_line(struct cursor *input, enum rigour rigour, struct cursor *line,
                                struct h1_problem *problem)
{
    if (!cursor_until(input, '\n', line))
        return H1_MORE;
    if (line->left > 0 && line->at[line->left - 1] == '\r')
        line->left--;
    else if (rigour == STRICT)
        return refuse(problem, 400, "a line ends in a bare line feed");
    return H1_DONE;
}

/* Takes the lines before the next empty one into `lines`, and skips the empty one. */
static enum h1_result take_section(struct cursor *input, enum rigour rigour, struct cursor *lines,
                                   struct h1_problem *problem)
{
    size_t window = input->left < HTTP_HEAD_MAX ? input->left : HTTP_HEAD_MAX;
    struct cursor rest = cursor_over(input->at, window);
    struct cursor line;
    enum h1_result result;
    for (size_t count = 0; (result = take_line(&rest, rigour, &line, problem)) == H1_DONE;
         count++) {
        if (line.left == 0) {
            *lines = cursor_over(input->at, (size_t)(line.at - input->at));
            return cursor_take(input, window - rest.left, NULL) ? H1_DONE : H1_MORE;
        }
        if (count > HTTP_FIELDS_MAX)
            return refuse(problem, 431, "there are more than 256 header fields");
    }
    if (result == H1_MORE && window == HTTP_HEAD_MAX)
        return refuse(problem, 431, "the header section is larger than 64 KiB");
    return result;
}

static enum h1_result parse_fields(struct cursor lines, enum rigour rigour,
                                   struct http_fields *fields, struct h1_problem *problem)
{
    struct cursor line;
    while (take_line(&lines, rigour, &line, problem) == H1_DONE) {
        struct cursor name;
        if (http_is_blank(line.at[0]))
            return refuse(problem, 400, "a header field is folded over lines");
        bool has_colon = cursor_until(&line, ':', &name);
        if (has_colon && rigour == TOLERANT)
            name = http_trimmed(name);
        if (!has_colon || !http_is_token(name.at, name.left))
            return refuse(problem, 400, "a header field has no valid name");
        struct cursor value = http_trimmed(line);
        if (!http_is_value(value.at, value.left))
            return refuse(problem, 400, "a header field has a control character");
        http_fields_add_bytes(fields, name.at, name.left, value.at, value.left);
    }
    return H1_DONE;
}

static enum h1_result parse_version(struct cursor text, int *minor, struct h1_problem *problem)
{
    if (text.left != strlen("HTTP/1.1") || memcmp(text.at, "HTTP/", strlen("HTTP/")) != 0 ||
        !isdigit(text.at[5]) || text.at[6] != '.' || !isdigit(text.at[7]))
        return refuse(problem, 400, "the first line has no valid HTTP version");
    if (text.at[5] != '1')
        return refuse(problem, 505, "the HTTP version is not 1.0 or 1.1");
    *minor = text.at[7] != '0';
    return H1_DONE;
}

/* Reads Content-Length and Transfer-Encoding. With neither, the framing stays as it is. */
static enum h1_result parse_framing(const struct http_fields *fields, struct h1_facts *facts,
                                    struct h1_problem *problem)
{
    size_t lengths = http_fields_count(fields, "Content-Length");
    size_t codings = http_fields_count(fields, "Transfer-Encoding");
    if (lengths && codings)
        return refuse(problem, 400, "it has both Content-Length and Transfer-Encoding");
    if (lengths > 1)
        return refuse(problem, 400, "it has more than one Content-Length");
    if (lengths) {
        int64_t length = http_content_length(fields);
        if (length < 0)
            return refuse(problem, 400, "its Content-Length is not a number");
        facts->body.framing = length > 0 ? H1_LENGTH : H1_NO_BODY;
        facts->body.left = (uint64_t)length;
    } else if (codings) {
        if (facts->minor == 0)
            return refuse(problem, 400, "HTTP/1.0 has no Transfer-Encoding");
        if (codings > 1 || strcasecmp(http_fields_get(fields, "Transfer-Encoding"), "chunked") != 0)
            return refuse(problem, 400, "its Transfer-Encoding is not just \"chunked\"");
        facts->body.framing = H1_CHUNKED;
        facts->body.drops_trailers = http_fields_name_more_hops(fields);
    }
    return H1_DONE;
}

/* A proxy does not keep a connection with an HTTP/1.0 client (RFC 9112 section 9.3). */
static bool keeps_alive(const struct http_fields *fields, const struct h1_facts *facts)
{
    if (http_fields_list_has(fields, "Connection", "close"))
        return false;
    return facts->minor > 0 ||
           (facts->form == H1_ORIGIN && http_fields_list_has(fields, "Connection", "keep-alive"));
}

static enum h1_result parse_target(struct cursor target, struct http_request *request,
                                   struct h1_facts *facts, struct h1_problem *problem)
{
    if (!http_is_target(target.at, target.left))
        return refuse(problem, 400, "the target is empty or has a control character");
    /* A fragment is no part of a target, and servers differ on what they make of one. */
    struct cursor before_fragment;
    if (cursor_until(&target, '#', &before_fragment))
        target = before_fragment;
    autofree char *text = copy(target);

    if (streq(request->method, "CONNECT")) {
        facts->form = H1_AUTHORITY;
        request->authority = steal(text);
        request->target = xstrdup("*");
    } else if (text[0] == '/' || (streq(text, "*") && streq(request->method, "OPTIONS"))) {
        request->target = steal(text);
    } else {
        facts->form = skip(&target, "https://") ? H1_HTTPS_URL : H1_HTTP_URL;
        if (facts->form == H1_HTTP_URL && !skip(&target, "http://"))
            return refuse(problem, 400, "the target is neither a path nor an http or https URL");
        const char *authority = text + strlen(text) - target.left;
        const char *path = authority + strcspn(authority, "/?");
        request->authority = xstrndup(authority, (size_t)(path - authority));
        if (!*path && streq(request->method, "OPTIONS"))
            request->target = xstrdup("*");
        else
            request->target = xasprintf("%s%s", *path == '/' ? "" : "/", path);
    }
    if (request->authority && (!*request->authority || strchr(request->authority, '@')))
        return refuse(problem, 400, "the target has no host, or has a user name");
    return H1_DONE;
}

static enum h1_result parse_request_line(struct cursor line, struct http_request *request,
                                         struct h1_facts *facts, struct h1_problem *problem)
{
    struct cursor method;
    struct cursor target;
    if (!cursor_until(&line, ' ', &method) || !cursor_until(&line, ' ', &target) ||
        !http_is_token(method.at, method.left) || method.left > MOST_METHOD_BYTES)
        return refuse(problem, 400, "the request line is not METHOD TARGET VERSION");
    request->method = copy(method);
    if (parse_version(line, &facts->minor, problem) == H1_BAD)
        return H1_BAD;
    return parse_target(target, request, facts, problem);
}

static enum h1_result parse_request(struct cursor lines, struct http_request *request,
                                    struct h1_facts *facts, struct h1_problem *problem)
{
    struct http_fields *fields = &request->fields;
    struct cursor line;
    if (take_line(&lines, STRICT, &line, problem) != H1_DONE)
        return refuse(problem, 400, "the request line is empty");
    if (parse_request_line(line, request, facts, problem) == H1_BAD ||
        parse_fields(lines, STRICT, fields, problem) == H1_BAD ||
        parse_framing(fields, facts, problem) == H1_BAD)
        return H1_BAD;

    const char *host = http_fields_get(fields, "Host");
    if (http_fields_count(fields, "Host") > 1)
        return refuse(problem, 400, "it has more than one Host");
    if (host)
        *(request->authority ? &request->host_field : &request->authority) = xstrdup(host);
    if (!host && facts->minor > 0 && facts->form != H1_AUTHORITY)
        return refuse(problem, 400, "it has no Host");
    http_fields_remove(fields, "Host");

    const char *upgrade = http_fields_get(fields, "Upgrade");
    if (upgrade && facts->minor > 0 && http_fields_list_has(fields, "Connection", "upgrade"))
        request->upgrade = xstrdup(upgrade);
    /* The server, which is spoken to in HTTP/1.1, could not know to ignore it. */
    if (facts->minor == 0)
        http_fields_remove(fields, "Expect");
    request->has_body = facts->body.framing != H1_NO_BODY;
    facts->keep_alive = keeps_alive(fields, facts);
    http_request_drop_hops(request);
    return H1_DONE;
}

enum h1_result h1_parse_request(struct cursor *input, struct http_request *request,
                                struct h1_facts *facts, struct h1_problem *problem)
{
    struct cursor rest = *input;
    struct cursor lines;
    /* Some clients end a body with one CRLF too many (RFC 9112 section 2.2). */
    (void)skip(&rest, "\r\n");
    if (rest.left >= HTTP_HEAD_MAX && !memchr(rest.at, '\n', HTTP_HEAD_MAX))
        return refuse(problem, 414, "the request line is longer than 64 KiB");
    enum h1_result result = take_section(&rest, STRICT, &lines, problem);
    if (result != H1_DONE)
        return result;
    *request = (struct http_request){0};
    *facts = (struct h1_facts){0};
    if (parse_request(lines, request, facts, problem) == H1_BAD) {
        http_request_free(request);
        return H1_BAD;
    }
    *input = rest;
    return H1_DONE;
}

static enum h1_result parse_status_line(struct cursor line, struct http_response *response,
                                        struct h1_facts *facts, struct h1_problem *problem)
{
    struct cursor version;
    struct cursor code;
    if (!cursor_until(&line, ' ', &version) || !cursor_take(&line, 3, &code) ||
        (line.left > 0 && !skip(&line, " ")) || !http_is_value(line.at, line.left))
        return refuse(problem, 400, "the status line is not VERSION CODE REASON");
    autofree char *digits = copy(code);
    uint64_t status = 0;
    if (!parse_uint(digits, 999, &status) || status < 100)
        return refuse(problem, 400, "the status is not a number of three digits");
    response->status = (int)status;
    response->reason = copy(line);
    return parse_version(version, &facts->minor, problem);
}

/* Servers do repeat a length, and equal ones can be read in only one way. */
static void merge_equal_lengths(struct http_fields *fields)
{
    const char *first = http_fields_get(fields, "Content-Length");
    for (size_t i = fields->count; first && fields->items[i - 1].value != first; i--) {
        const struct http_field *field = &fields->items[i - 1];
        if (strcasecmp(field->name, "Content-Length") == 0 && streq(field->value, first))
            http_fields_remove_at(fields, i - 1);
    }
}

static enum h1_result parse_response(struct cursor lines, const char *method,
                                     struct http_response *response, struct h1_facts *facts,
                                     struct h1_problem *problem)
{
    struct http_fields *fields = &response->fields;
    struct cursor line;
    if (take_line(&lines, TOLERANT, &line, problem) != H1_DONE)
        return refuse(problem, 400, "the status line is empty");
    if (parse_status_line(line, response, facts, problem) == H1_BAD ||
        parse_fields(lines, TOLERANT, fields, problem) == H1_BAD)
        return H1_BAD;
    merge_equal_lengths(fields);
    facts->body.framing = H1_UNTIL_CLOSE;
    bool is_sound = parse_framing(fields, facts, problem) != H1_BAD;
    /* Such a response ends with its head, whatever its fields say (RFC 9112 section 6.3). */
    if (!http_status_has_body(response->status, method))
        facts->body = (struct h1_body){.framing = H1_NO_BODY};
    else if (!is_sound)
        return H1_BAD;
    if (!is_sound)
        http_set_content_length(fields, -1);

    const char *upgrade = http_fields_get(fields, "Upgrade");
    if (upgrade && response->status == 101)
        response->upgrade = xstrdup(upgrade);
    response->has_body = facts->body.framing != H1_NO_BODY;
    facts->keep_alive =
        is_sound && keeps_alive(fields, facts) && facts->body.framing != H1_UNTIL_CLOSE;
    http_fields_drop_hops(fields);
    return H1_DONE;
}

enum h1_result h1_parse_response(struct cursor *input, const char *method,
                                 struct http_response *response, struct h1_facts *facts,
                                 struct h1_problem *problem)
{
    struct cursor rest = *input;
    struct cursor lines;
    enum h1_result result = take_section(&rest, TOLERANT, &lines, problem);
    if (result != H1_DONE)
        return result;
    *response = (struct http_response){0};
    *facts = (struct h1_facts){0};
    if (parse_response(lines, method, response, facts, problem) == H1_BAD) {
        http_response_free(response);
        return H1_BAD;
    }
    *input = rest;
    return H1_DONE;
}

/* Extensions are checked for control characters and dropped, so their grammar cannot matter. */
static enum h1_result parse_chunk_size(struct h1_body *body, struct cursor *input,
                                       struct h1_problem *problem)
{
    size_t window = input->left < MOST_CHUNK_LINE ? input->left : MOST_CHUNK_LINE;
    struct cursor rest = cursor_over(input->at, window);
    struct cursor line;
    enum h1_result result = take_line(&rest, STRICT, &line, problem);
    if (result == H1_MORE && window == MOST_CHUNK_LINE)
        return refuse(problem, 400, "a chunk's first line is longer than 4 KiB");
    if (result != H1_DONE)
        return result;

    uint64_t size = 0;
    size_t digits = 0;
    for (uint32_t digit; line.left > 0 && isxdigit(line.at[0]) && cursor_number(&line, 1, &digit);
         digits++) {
        if (size >> (4 * (MOST_CHUNK_DIGITS - 1)))
            return refuse(problem, 400, "a chunk is too large");
        size = size << 4 | (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    line = http_trimmed(line);
    if (digits == 0 || (line.left > 0 && !skip(&line, ";")) || !http_is_value(line.at, line.left))
        return refuse(problem, 400, "a chunk has no valid size");
    body->left = size;
    body->step = size > 0 ? H1_CHUNK_DATA : H1_CHUNK_TRAILERS;
    return cursor_take(input, window - rest.left, NULL) ? H1_DONE : H1_MORE;
}

static enum h1_result parse_trailers(const struct h1_body *body, struct cursor *input,
                                     struct http_fields *trailers, struct h1_problem *problem)
{
    struct cursor lines;
    enum h1_result result = take_section(input, STRICT, &lines, problem);
    if (result == H1_DONE)
        result = parse_fields(lines, STRICT, trailers, problem);
    if (result == H1_DONE && body->drops_trailers)
        http_fields_free(trailers);
    else if (result == H1_DONE)
        http_trailers_drop_forbidden(trailers);
    return result;
}

static void take_counted(struct h1_body *body, struct cursor *input, struct cursor *data)
{
    size_t len = body->left < input->left ? (size_t)body->left : input->left;
    if (cursor_take(input, len, data))
        body->left -= len;
}

static enum h1_result parse_chunked(struct h1_body *body, struct cursor *input, struct cursor *data,
                                    struct http_fields *trailers, struct h1_problem *problem)
{
    if (body->step == H1_CHUNK_END) {
        if (input->left < 2)
            return H1_MORE;
        if (!skip(input, "\r\n"))
            return refuse(problem, 400, "a chunk is longer than its size");
        body->step = H1_CHUNK_SIZE;
    }
    if (body->step == H1_CHUNK_SIZE) {
        enum h1_result result = parse_chunk_size(body, input, problem);
        if (result != H1_DONE)
            return result;
    }
    if (body->step == H1_CHUNK_TRAILERS)
        return parse_trailers(body, input, trailers, problem);
    take_counted(body, input, data);
    if (body->left == 0)
        body->step = H1_CHUNK_END;
    return H1_MORE;
}

enum h1_result h1_parse_body(struct h1_body *body, struct cursor *input, struct cursor *data,
                             struct http_fields *trailers, struct h1_problem *problem)
{
    *data = cursor_over(input->at, 0);
    switch (body->framing) {
    case H1_CHUNKED:
        return parse_chunked(body, input, data, trailers, problem);
    case H1_LENGTH:
        take_counted(body, input, data);
        return body->left > 0 ? H1_MORE : H1_DONE;
    case H1_UNTIL_CLOSE:
        return cursor_take(input, input->left, data) ? H1_MORE : H1_DONE;
    case H1_NO_BODY:
        break;
    }
    return H1_DONE;
}
