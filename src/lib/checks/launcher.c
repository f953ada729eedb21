/* Questions that the checker asks the launcher, and waits for. */
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/checks/state.h"

int launcher_ask(const struct checker *checker, enum msg_type type, const struct buf *head,
                 const char *path, const struct buf *content)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return -1;
    autoclose int answers = ends[0];
    autobuf struct buf body = {0};
    buf_add(&body, head->data, head->len);
    buf_add(&body, path, strlen(path) + 1);
    buf_add(&body, content->data, content->len);
    int sent = msg_send_fds(checker->events, type, body.data, body.len, &ends[1], 1);
    close_fd(&ends[1]);
    autobuf struct buf answer = {0};
    int code = EBUSY;
    if (sent == 0 && read_all(answers, sizeof code, &answer) == 0 && answer.len == sizeof code)
        memcpy(&code, answer.data, sizeof code);
    errno = code;
    return code == 0 ? 0 : -1;
}

bool launcher_ask_git(const struct checker *checker, enum git_question question, const char *path,
                      mode_t mode, const struct buf *content)
{
    struct git_question_head head = {question, mode};
    const struct buf bytes = {.data = (char *)&head, .len = sizeof head};
    return launcher_ask(checker, MSG_GIT, &bytes, path, content ? content : &(struct buf){0}) == 0;
}
