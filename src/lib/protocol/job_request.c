#include "lib/protocol/job_request.h"

#include "lib/base/cursor.h"
#include "lib/base/mem.h"
#include "lib/protocol/codec.h"

static void codec_request(struct codec *codec, struct job_request *request)
{
    codec_value(codec, request->setting);
    codec_text(codec, &request->directory);
    codec_list(codec, &request->argv);
    codec_list(codec, &request->environment);
}

int job_request_send(int socket, const struct job_request *request, const int fds[JOB_REQUEST_FDS])
{
    autobuf struct buf body = {0};
    codec_request(&(struct codec){.out = &body}, (struct job_request *)request);
    return msg_send_fds(socket, MSG_JOB, body.data, body.len, fds, JOB_REQUEST_FDS);
}

int job_request_read(const struct msg *msg, struct job_request *request)
{
    struct codec codec = {.in = cursor_over(msg->body.data, msg->body.len)};
    if (msg->type != MSG_JOB || msg->fd_count != JOB_REQUEST_FDS)
        return -1;
    codec_request(&codec, request);
    return !codec.failed && codec.in.left == 0 && request->directory && request->argv.count > 0
               ? 0
               : -1;
}

void job_request_free(struct job_request *request)
{
    free(request->directory);
    strv_free(&request->argv);
    strv_free(&request->environment);
}
