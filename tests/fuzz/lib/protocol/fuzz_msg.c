#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

enum {
    MOST_SENT_FDS = MSG_MOST_FDS + 3,
    MOST_PACKET = 16384,
};

static void send_packet(int socket, const uint8_t *data, size_t size, int fd, size_t copies)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int) * MOST_SENT_FDS)];
    } control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(sizeof fd * copies);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    for (size_t i = 0; i < copies; i++)
        memcpy(control.bytes + CMSG_LEN(sizeof fd * i), &fd, sizeof fd);
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)data, size},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = copies ? CMSG_SPACE(sizeof fd * copies) : 0};
    if (sendmsg(socket, &packet, 0) < 0)
        abort();
}

static size_t count_open(int from)
{
    size_t count = 0;
    for (int fd = from; fd < from + 2 * MOST_SENT_FDS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* The first byte says how many descriptors come along; the rest is the packet. Whatever it holds, a
 * message that is accepted has a known type, and no descriptor is left behind. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || size > MOST_PACKET)
        return 0;
    int ends[2];
    autoclose int file = memfd_create("body", MFD_CLOEXEC);
    if (file < 0 || write_all(file, data, size) < 0 || lseek(file, 0, SEEK_SET) < 0 ||
        msg_pair(ends) < 0)
        abort();
    send_packet(ends[0], data + 1, size - 1, file, data[0] % (MOST_SENT_FDS + 1));
    size_t before = count_open(file);
    struct msg msg = {0};
    if (msg_receive(ends[1], &msg) > 0) {
        if (msg.type == 0 || msg.type >= MSG_TYPE_END || msg.fd_count > MSG_MOST_FDS)
            abort();
        json_decref(msg_json(&msg));
    }
    msg_free(&msg);
    if (count_open(file) != before)
        abort();
    close_fd(&ends[0]);
    close_fd(&ends[1]);
    return 0;
}
