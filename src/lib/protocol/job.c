#include "lib/protocol/job.h"

#include "lib/base/text.h"
#include "lib/protocol/codec.h"

#include <string.h>

void environment_change(struct strv *environment, const char *change)
{
    size_t len = strcspn(change, "=");
    for (size_t i = environment->count; i-- > 0;) {
        if (strncmp(environment->items[i], change, len) == 0 && environment->items[i][len] == '=')
            strv_remove(environment, i);
    }
    if (change[len] == '=')
        strv_add(environment, change);
}

int job_send_start(int socket, const struct strv *environment)
{
    autobuf struct buf body = {0};
    codec_list(&(struct codec){.out = &body}, (struct strv *)environment);
    return msg_send(socket, MSG_START, body.data, body.len);
}

bool job_read_start(const struct msg *msg, struct strv *environment)
{
    struct codec codec = {.in = cursor_over(msg->body.data, msg->body.len)};
    codec_list(&codec, environment);
    return msg->type == MSG_START && !codec.failed;
}

const char *environment_value(const struct strv *environment, const char *name)
{
    for_each_string (entry, environment) {
        if (starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    }
    return NULL;
}
