#include "gateway/http/message.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

static bool is_named(const struct http_field *field, const char *name)
{
    /* Most look-ups miss, and the first letter settles most of those. */
    return (field->name[0] | 0x20) == (name[0] | 0x20) && strcasecmp(field->name, name) == 0;
}

const char *http_fields_get(const struct http_fields *fields, const char *name)
{
    for (size_t i = 0; i < fields->count; i++)
        if (is_named(&fields->items[i], name))
            return fields->items[i].value;
    return NULL;
}

size_t http_fields_count(const struct http_fields *fields, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < fields->count; i++)
        count += is_named(&fields->items[i], name);
    return count;
}

/* Moves past the next element of a comma-separated list. Returns its length: 0 at the end. */
static size_t take_element(const char **list, const char **element)
{
    *element = *list + strspn(*list, ", \t");
    size_t len = strcspn(*element, ",");
    *list = *element + len;
    return http_trimmed(cursor_over(*element, len)).left;
}

static bool spells(const char *text, size_t len, const char *word)
{
    return strncasecmp(text, word, len) == 0 && word[len] == '\0';
}

bool http_list_has(const char *list, const char *element)
{
    const char *each = NULL;
    for (size_t len; (len = take_element(&list, &each)) > 0;)
        if (spells(each, len, element))
            return true;
    return false;
}

bool http_fields_list_has(const struct http_fields *fields, const char *name, const char *element)
{
    for (size_t i = 0; i < fields->count; i++)
        if (is_named(&fields->items[i], name) && http_list_has(fields->items[i].value, element))
            return true;
    return false;
}

void http_fields_add_bytes(struct http_fields *fields, const void *name, size_t name_len,
                           const void *value, size_t value_len)
{
    struct http_field field = {.name = xstrndup(name, name_len),
                               .value = xstrndup(value, value_len)};
    (void)array_add(fields->items, fields->count, field);
}

void http_fields_add(struct http_fields *fields, const char *name, const char *value)
{
    http_fields_add_bytes(fields, name, strlen(name), value, strlen(value));
}

void http_replace(char **slot, char *text)
{
    if (*slot)
        explicit_bzero(*slot, strlen(*slot));
    free(*slot);
    *slot = text;
}

void http_fields_remove_at(struct http_fields *fields, size_t index)
{
    struct http_field *field = &fields->items[index];
    free(field->name);
    http_replace(&field->value, NULL);
    fields->count--;
    memmove(field, field + 1, (fields->count - index) * sizeof(*field));
}

static void remove_from(struct http_fields *fields, size_t first, const char *name)
{
    for (size_t i = fields->count; i > first; i--)
        if (is_named(&fields->items[i - 1], name))
            http_fields_remove_at(fields, i - 1);
}

void http_fields_remove(struct http_fields *fields, const char *name)
{
    remove_from(fields, 0, name);
}

void http_fields_remove_alike(struct http_fields *fields, const char *name)
{
    for (size_t i = fields->count; i > 0; i--)
        if (http_names_alike(fields->items[i - 1].name, name))
            http_fields_remove_at(fields, i - 1);
}

void http_fields_set(struct http_fields *fields, const char *name, const char *value)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (is_named(&fields->items[i], name)) {
            http_replace(&fields->items[i].value, xstrdup(value));
            remove_from(fields, i + 1, name);
            return;
        }
    }
    http_fields_add(fields, name, value);
}

static bool is_always_hop(const char *name, size_t len)
{
    static const char *const hops[] = {
        "Connection", "Keep-Alive", "Proxy-Connection", "Transfer-Encoding",
        "Upgrade",    "TE",         "HTTP2-Settings",
    };
    for_each_in (hop, hops)
        if ((name[0] | 0x20) == (**hop | 0x20) && spells(name, len, *hop))
            return true;
    return false;
}

static void join_connection_options(const struct http_fields *fields, struct buf *options)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (is_named(&fields->items[i], "Connection")) {
            buf_add_text(options, fields->items[i].value);
            buf_add_char(options, ',');
        }
    }
}

void http_fields_drop_hops(struct http_fields *fields)
{
    autobuf struct buf options = {0};
    join_connection_options(fields, &options);
    for (size_t i = fields->count; i > 0; i--) {
        const struct http_field *field = &fields->items[i - 1];
        if (is_always_hop(field->name, strlen(field->name)) ||
            (http_list_has(buf_text(&options), field->name) && !is_named(field, "Content-Length")))
            http_fields_remove_at(fields, i - 1);
    }
}

void http_request_drop_hops(struct http_request *request)
{
    bool takes_trailers = http_fields_list_has(&request->fields, "TE", "trailers");
    http_fields_drop_hops(&request->fields);
    if (takes_trailers)
        http_fields_add(&request->fields, "TE", "trailers");
}

bool http_fields_name_more_hops(const struct http_fields *fields)
{
    autobuf struct buf options = {0};
    join_connection_options(fields, &options);
    const char *list = buf_text(&options);
    const char *each = NULL;
    for (size_t len; (len = take_element(&list, &each)) > 0;)
        if (!is_always_hop(each, len) && !spells(each, len, "close"))
            return true;
    return false;
}

void http_trailers_drop_forbidden(struct http_fields *trailers)
{
    http_fields_drop_hops(trailers);
    http_fields_remove(trailers, "Content-Length");
    http_fields_remove(trailers, "Host");
    http_fields_remove(trailers, "Proxy-Authorization");
}

struct http_fields http_fields_take(struct http_fields *fields)
{
    struct http_fields taken = *fields;
    *fields = (struct http_fields){0};
    return taken;
}

void http_fields_free(struct http_fields *fields)
{
    while (fields->count > 0)
        http_fields_remove_at(fields, fields->count - 1);
    free(steal(fields->items));
}

int64_t http_content_length(const struct http_fields *fields)
{
    const char *text = http_fields_get(fields, "Content-Length");
    uint64_t length = 0;
    return text && parse_uint(text, INT64_MAX, &length) ? (int64_t)length : -1;
}

static void set_number(struct http_fields *fields, const char *name, uint64_t number)
{
    char text[24];
    (void)snprintf(text, sizeof(text), "%" PRIu64, number);
    http_fields_set(fields, name, text);
}

void http_set_content_length(struct http_fields *fields, int64_t length)
{
    if (length < 0)
        http_fields_remove(fields, "Content-Length");
    else
        set_number(fields, "Content-Length", (uint64_t)length);
}

/* RFC 9110 section 7.6.2. What is too large, or no number, becomes the most that is supported. */
bool http_request_count_hop(struct http_request *request)
{
    bool counts = streq_any(request->method, "TRACE", "OPTIONS");
    const char *text = counts ? http_fields_get(&request->fields, "Max-Forwards") : NULL;
    if (!text)
        return true;
    uint64_t left = 0;
    if (!parse_uint(text, INT32_MAX, &left))
        left = INT32_MAX;
    if (left > 0)
        set_number(&request->fields, "Max-Forwards", left - 1);
    return left > 0;
}

static char folded(char byte)
{
    if (byte == '_' || byte == '.')
        return '-';
    return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

bool http_names_alike(const char *left, const char *right)
{
    while (*left && folded(*left) == folded(*right))
        left++, right++;
    return !*left && !*right;
}

bool http_is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

struct cursor http_trimmed(struct cursor text)
{
    while (text.left > 0 && http_is_blank(text.at[0]))
        text = cursor_over(text.at + 1, text.left - 1);
    while (text.left > 0 && http_is_blank(text.at[text.left - 1]))
        text.left--;
    return text;
}

bool http_is_token(const void *text, size_t len)
{
    const unsigned char *bytes = text;
    for (size_t i = 0; i < len; i++) {
        unsigned char byte = bytes[i];
        bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
        bool is_digit = byte >= '0' && byte <= '9';
        if (!is_letter && !is_digit && (byte == 0 || !strchr("-!#$%&'*+.^_`|~", byte)))
            return false;
    }
    return len > 0;
}

bool http_is_value(const void *text, size_t len)
{
    const unsigned char *bytes = text;
    for (size_t i = 0; i < len; i++)
        if ((bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == 0x7f)
            return false;
    return true;
}

bool http_is_target(const void *text, size_t len)
{
    return len > 0 && http_is_value(text, len) && !memchr(text, ' ', len) &&
           !memchr(text, '\t', len);
}

bool http_status_has_body(int status, const char *method)
{
    if (status < 200 || status == 204 || status == 304 || streq(method, "HEAD"))
        return false;
    return status >= 300 || !streq(method, "CONNECT");
}

const char *http_status_phrase(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {100, "Continue"},
        {200, "OK"},
        {201, "Created"},
        {204, "No Content"},
        {206, "Partial Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {407, "Proxy Authentication Required"},
        {408, "Request Timeout"},
        {413, "Content Too Large"},
        {414, "URI Too Long"},
        {416, "Range Not Satisfiable"},
        {421, "Misdirected Request"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {505, "HTTP Version Not Supported"},
    };
    for_each_in (each, phrases)
        if (each->status == status)
            return each->phrase;
    return "";
}

void http_request_free(struct http_request *request)
{
    free(request->method);
    free(request->authority);
    free(request->host_field);
    free(request->upgrade);
    http_replace(&request->target, NULL);
    http_fields_free(&request->fields);
    *request = (struct http_request){0};
}

void http_response_free(struct http_response *response)
{
    free(response->upgrade);
    http_replace(&response->reason, NULL);
    http_fields_free(&response->fields);
    *response = (struct http_response){0};
}
