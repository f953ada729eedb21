#include "host/live/channel.h"
#include "lib/base/mem.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>

#include <cmocka.h>

enum {
    MESSAGES = 100,
};

static void a_stalled_reader_is_told_what_it_lost(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    autoclose int reader = ends[1];
    struct loop loop = {0};
    struct channel channel = {0};
    channel_open(&channel, &loop, ends[0]);
    autojson json_t *large = json_pack("[o]", json_sprintf("%100000s", ""));
    for (int i = 0; i < MESSAGES; i++)
        channel_send(&channel, large);
    size_t dropped = channel.dropped;
    assert_true(dropped > 0 && channel.out.len < 5 << 20);

    char bytes[1 << 16];
    size_t lines = 0;
    for (ssize_t got = 0; (got = recv(reader, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;) {
        for (ssize_t i = 0; i < got; i++)
            lines += bytes[i] == '\n';
        channel.watch.ready(&channel, POLLOUT);
    }
    assert_int_equal(lines + dropped, MESSAGES);
    autojson json_t *small = json_array();
    channel_send(&channel, small);
    autofree char *expected = xasprintf("{\"type\":\"dropped\",\"count\":%zu}\n[]\n", dropped);
    assert_int_equal(recv(reader, bytes, sizeof bytes, MSG_DONTWAIT), strlen(expected));
    assert_memory_equal(bytes, expected, strlen(expected));
    channel_close(&channel, 0);
    loop_free(&loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_stalled_reader_is_told_what_it_lost)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
