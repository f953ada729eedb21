#include "lib/protocol/job_request.h"

#include "lib/base/cursor.h"
#include "lib/base/mem.h"

/* The body is the setting, then strings that each begin with one of these and end in NUL. */
enum tag {
    TAG_DIRECTORY = 'd',
    TAG_ARGUMENT = 'a',
    TAG_VARIABLE = 'v',
};

static void add_string(struct buf *body, enum tag tag, const char *text)
{
    buf_add_char(body, (char)tag);
    buf_add(body, text, strlen(text) + 1);
}

int job_request_send(int socket, const struct job_request *job_request,
                     const int fds[JOB_REQUEST_FDS])
{
    autobuf struct buf body = {0};
    buf_add(&body, &job_request->setting, sizeof job_request->setting);
    add_string(&body, TAG_DIRECTORY, job_request->directory);
    for_each_string (argument, &job_request->argv)
        add_string(&body, TAG_ARGUMENT, *argument);
    for_each_string (variable, &job_request->environment)
        add_string(&body, TAG_VARIABLE, *variable);
    return msg_send_fds(socket, MSG_JOB, body.data, body.len, fds, JOB_REQUEST_FDS);
}

int job_request_read(const struct msg *msg, struct job_request *job_request)
{
    struct cursor body = cursor_over(msg->body.data, msg->body.len);
    struct cursor part;
    if (msg->type != MSG_JOB || msg->fd_count != JOB_REQUEST_FDS ||
        !cursor_take(&body, sizeof job_request->setting, &part))
        return -1;
    memcpy(&job_request->setting, part.at, part.left);
    while (cursor_until(&body, '\0', &part) && part.left > 0) {
        const char *text = (const char *)part.at + 1;
        if (part.at[0] == TAG_DIRECTORY && !job_request->directory)
            job_request->directory = xstrdup(text);
        else
            strv_add(part.at[0] == TAG_ARGUMENT ? &job_request->argv : &job_request->environment,
                     text);
    }
    return body.left == 0 && job_request->directory && job_request->argv.count > 0 ? 0 : -1;
}

void job_request_free(struct job_request *job_request)
{
    free(job_request->directory);
    strv_free(&job_request->argv);
    strv_free(&job_request->environment);
}
