#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/tunnel.h"
#include "unit/unit.h"

#include <arpa/inet.h>
#include <sys/socket.h>

enum {
    LANE = LANE_FIRST_OF_GUEST,
    TURNS = 50,
};

/* A tunnel with one lane. The test is the other end of the channel, and the lane's client. */
struct rig {
    struct loop loop;
    struct tunnel tunnel;
    struct watch hurry;
    int wire[2];
    int client;
};

static bool refuse(void *owner, const struct frame *frame)
{
    (void)owner;
    (void)frame;
    return false;
}

static void hurry(void *owner, short happened)
{
    (void)happened;
    ((struct watch *)owner)->deadline = 1;
}

static int set_up(void **state)
{
    struct rig *rig = *state = xcalloc(1, sizeof *rig);
    int lane[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, rig->wire), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, lane), 0);
    rig->tunnel =
        (struct tunnel){.loop = &rig->loop, .most_payload = FRAME_MOST_DATA, .on_frame = refuse};
    rig->hurry = (struct watch){-1, 0, 1, hurry, &rig->hurry};
    loop_add(&rig->loop, &rig->hurry);
    tunnel_open(&rig->tunnel, rig->wire[1], rig->wire[1]);
    rig->client = lane[0];
    return !tunnel_add_lane(&rig->tunnel, LANE, lane[1], LANE_BOTH);
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    tunnel_close(&rig->tunnel);
    loop_free(&rig->loop);
    close_fd(&rig->wire[0]);
    close_fd(&rig->wire[1]);
    close_fd(&rig->client);
    free(rig);
    return 0;
}

static void say(struct rig *rig, enum frame_kind kind, const void *payload, size_t len)
{
    autobuf struct buf frame = {0};
    frame_write(&frame, kind, LANE, payload, len);
    assert_int_equal(write_all(rig->wire[0], frame.data, frame.len), 0);
    for (int i = 0; i < TURNS; i++)
        tunnel_turn(&rig->tunnel);
}

/* The client writes all it can. Returns how much of it came out of the channel. */
static size_t flood(struct rig *rig)
{
    static const char chunk[FRAME_MOST_DATA];
    autobuf struct buf heard = {0};
    for (int i = 0; i < TURNS; i++) {
        (void)send(rig->client, chunk, sizeof chunk, 0);
        tunnel_turn(&rig->tunnel);
        ssize_t len = read(rig->wire[0], buf_reserve(&heard, sizeof chunk), sizeof chunk);
        buf_commit(&heard, len > 0 ? (size_t)len : 0);
    }
    size_t total = 0;
    struct frame frame;
    for (struct cursor input = cursor_over(heard.data, heard.len);
         frame_parse(&input, FRAME_MOST_DATA, &frame) > 0;)
        total += frame.kind == FRAME_DATA ? frame.payload.left : 0;
    return total;
}

static void sends_only_what_was_credited(void **state)
{
    assert_int_equal(flood(*state), LANE_WINDOW);
    assert_int_equal(flood(*state), 0);
    uint32_t credit = htonl(LANE_WINDOW);
    autobuf struct buf frame = {0};
    frame_write(&frame, FRAME_CREDIT, LANE, &credit, sizeof credit);
    assert_int_equal(write_all(((struct rig *)*state)->wire[0], frame.data, frame.len), 0);
    assert_int_equal(flood(*state), LANE_WINDOW);
}

static void a_half_close_leaves_the_other_direction(void **state)
{
    struct rig *rig = *state;
    char got[8];
    say(rig, FRAME_DATA, "last", 4);
    say(rig, FRAME_SHUT, NULL, 0);
    assert_int_equal(read(rig->client, got, sizeof got), 4);
    assert_int_equal(read(rig->client, got, sizeof got), 0);
    assert_int_equal(flood(rig), LANE_WINDOW);
}

static void data_beyond_the_window_is_a_violation(void **state)
{
    static const char chunk[FRAME_MOST_DATA];
    struct rig *rig = *state;
    int sent = 0;
    for (; sent < TURNS && !rig->tunnel.violated; sent++)
        say(rig, FRAME_DATA, chunk, sizeof chunk);
    assert_true(rig->tunnel.violated && rig->tunnel.closed);
    assert_true(sent > LANE_WINDOW / FRAME_MOST_DATA);
}

static void unearned_credit_is_a_violation(void **state)
{
    struct rig *rig = *state;
    say(rig, FRAME_CREDIT, &(uint32_t){0}, 4);
    assert_false(rig->tunnel.violated);
    say(rig, FRAME_CREDIT, &(uint32_t){htonl(1)}, 4);
    assert_true(rig->tunnel.violated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sends_only_what_was_credited, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_half_close_leaves_the_other_direction, set_up, tear_down),
        cmocka_unit_test_setup_teardown(data_beyond_the_window_is_a_violation, set_up, tear_down),
        cmocka_unit_test_setup_teardown(unearned_credit_is_a_violation, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
