#include "host/live/requests.h"

#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/self.h"
#include "lib/protocol/policy_codec.h"

#include <fcntl.h>
#include <sys/wait.h>

static bool take_message(struct requests *requests)
{
    struct sandbox *sandbox = requests->links->sandbox;
    automsg struct msg msg = {0};
    if (msg_receive(requests->from_signers.fd, &msg) <= 0)
        return false;
    autojson json_t *event = msg.type == MSG_EVENT ? msg_json(&msg) : NULL;
    struct error err = {0};
    if (json_is_object(event))
        sandbox->on_event(sandbox->owner, event);
    if (msg.type == MSG_OPEN && msg.fd_count == 1 &&
        (!sandbox->ready || sandbox->inside <= 0 ||
         links_open(requests->links, buf_text(&msg.body), &err) < 0))
        (void)send(msg.fds[0], err.text, strlen(err.text), MSG_NOSIGNAL | MSG_DONTWAIT);
    return true;
}

static void signers_ready(void *owner, short happened)
{
    (void)happened;
    (void)take_message(owner);
}

static pid_t *free_place(struct requests *requests)
{
    for (pid_t *signer = requests->signers; signer < requests->signers + MOST_SIGNERS; signer++) {
        if (*signer <= 0 || waitpid(*signer, NULL, WNOHANG) != 0)
            return signer;
    }
    return NULL;
}

void requests_serve(struct requests *requests, enum service service, int stream)
{
    struct sandbox *sandbox = requests->links->sandbox;
    int ends[2];
    if (!requests->from_signers.ready && msg_pair(ends) == 0) {
        (void)fcntl(ends[0], F_SETFL, O_NONBLOCK);
        requests->from_signers = (struct watch){ends[0], POLLIN, 0, signers_ready, requests};
        requests->signers_end = ends[1];
        loop_add(sandbox->loop, &requests->from_signers);
    }
    autobuf struct buf bytes = {0};
    policy_write(&bytes, sandbox->policy, FOR_INSIDE);
    autoclose int policy = memory_file("policy", bytes.data, bytes.len);
    autofree char *program = self_path("libexec/bawn/bawn-signer");
    char mode[] = {(char)('0' + service), '\0'};
    pid_t *place = free_place(requests);
    if (place && policy >= 0 && requests->from_signers.ready)
        *place = child_start(&(struct child){(char *[]){program, mode, NULL},
                                             environ,
                                             {stream, -1, -1, requests->signers_end, policy},
                                             .fd_count = 5},
                             &(struct error){0});
}

void requests_close(struct requests *requests)
{
    if (!requests->from_signers.ready)
        return;
    for (size_t i = 0; i < MOST_SIGNERS; i++) {
        if (requests->signers[i] > 0)
            (void)child_wait(requests->signers[i], 0);
    }
    while (take_message(requests))
        continue;
    loop_remove(requests->links->sandbox->loop, &requests->from_signers);
    close_fd(&requests->from_signers.fd);
    close_fd(&requests->signers_end);
}
