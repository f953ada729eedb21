#include "tunnel/start.h"

#include "base/mem.h"

/* After the head come the policy, then strings that each begin with one of these. All end in NUL.
 */
enum tag {
    TAG_ARGUMENT = 'a',
    TAG_VARIABLE = 'v',
};

void start_write_policy(struct buf *out, const struct policy *policy)
{
    static const enum key withheld[] = {
        KEY_PARENT_PROXY, KEY_MITM_PROXY, KEY_TLS_TERMINATE, KEY_SECRET_ENV,
        KEY_AWS_PAIR,     KEY_SIGV4,      KEY_SET_ENV,       KEY_PUBLISH,
    };
    struct policy shown = *policy;
    for (size_t i = 0; i < ARRAY_LEN(withheld); i++)
        shown.lists[withheld[i]] = (struct rule_list){0};
    shown.warnings = shown.notes = (struct strv){0};
    autojson json_t *document = policy_to_json(&shown);
    autofree char *text = json_dumps(document, JSON_COMPACT);
    buf_add_text(out, text ? text : "");
}

static void add_strings(struct buf *out, enum tag tag, char *const *strings)
{
    for (; strings && *strings; strings++) {
        buf_add_char(out, (char)tag);
        buf_add(out, *strings, strlen(*strings) + 1);
    }
}

void start_write(struct buf *out, const struct start_head *head, const struct policy *policy,
                 char *const *argv, char *const *environment)
{
    buf_add(out, head, sizeof *head);
    start_write_policy(out, policy);
    buf_add_char(out, '\0');
    add_strings(out, TAG_ARGUMENT, argv);
    add_strings(out, TAG_VARIABLE, environment);
}

int start_read(struct cursor payload, struct start *start, struct error *err)
{
    struct cursor head;
    struct cursor part;
    if (!cursor_take(&payload, sizeof start->head, &head) || !cursor_until(&payload, '\0', &part))
        return fail(err, "bawn-init is from another build of bawn");
    memcpy(&start->head, head.at, head.left);
    autojson json_t *document = json_loadb((const char *)part.at, part.left, 0, NULL);
    if (policy_from_json(document, &start->policy, err) < 0)
        return -1;
    while (cursor_until(&payload, '\0', &part) && part.left > 0)
        strv_add(part.at[0] == TAG_ARGUMENT ? &start->argv : &start->environment,
                 (const char *)part.at + 1);
    return start->argv.count > 0 ? 0 : fail(err, "bawn-init was given no command");
}
