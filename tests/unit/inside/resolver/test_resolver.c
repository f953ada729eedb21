#include "inside/resolver/capture.h"
#include "lib/net/dns.h"
#include "lib/net/standin.h"
#include "lib/protocol/msg.h"
#include "unit/lib/policy/fixture.h"

#include "unit/unit.h"

/* Asks for an A record of a name in wire form. Returns the reply's code, or -1 for no reply. */
static int ask(struct capture *capture, const char *name, uint8_t address[4])
{
    autobuf struct buf query = {0};
    autobuf struct buf reply = {0};
    buf_add(&query, "\x12\x34\x01\0\0\x01\0\0\0\0\0\0", 12);
    buf_add(&query, name, strlen(name) + 1);
    buf_add(&query, "\0\x01\0\x01", 4);
    struct dns_query parsed;
    if (dns_parse_query(cursor_over(query.data, query.len), &parsed))
        assert_true(capture_resolve(capture, &parsed, &reply));
    if (reply.len < 12)
        return -1;
    memcpy(address, reply.data + reply.len - 4, 4);
    return reply.data[3] & 0xf;
}

static void answers_only_allowed_names(void **state)
{
    (void)state;
    autopolicy struct policy policy = test_policy();
    add_rule(&policy, KEY_ALLOW_HOST, "*.a.test");
    int events[2];
    assert_int_equal(msg_pair(events), 0);
    struct capture *capture = capture_new(&policy, events[0], false);
    uint8_t first[4];
    uint8_t other[4];

    assert_int_equal(ask(capture, "\1x\1a\4test", first), DNS_OK);
    assert_int_equal(ask(capture, "\1X\1A\4TEST", other), DNS_OK);
    assert_memory_equal(first, other, 4);
    assert_int_equal(ask(capture, "\1y\1a\4test", other), DNS_OK);
    assert_memory_not_equal(first, other, 4);

    /* One label that only looks like the allowed name, and a pointer in place of a label. */
    assert_int_equal(ask(capture, "\3x.a\4test", other), DNS_FORMAT_ERROR);
    assert_int_equal(ask(capture, "\xc0\x0c", other), DNS_FORMAT_ERROR);

    assert_int_equal(ask(capture, "\1b\4test", other), DNS_NO_SUCH_NAME);
    automsg struct msg msg = {0};
    assert_int_equal(msg_receive(events[1], &msg), 1);
    assert_non_null(strstr(buf_text(&msg.body), "b.test"));

    capture_free(capture);
    close_fd(&events[0]);
    close_fd(&events[1]);
}

static void every_name_keeps_a_stand_in_of_its_own(void **state)
{
    (void)state;
    __attribute__((cleanup(standins_free))) struct standins standins = {0};
    struct host name = {.kind = HOST_NAME};
    struct host address;
    for (int i = 0; i < 2 * STANDIN_MOST_NAMES; i++) {
        (void)snprintf(name.text, sizeof name.text, "n%d.test", i % STANDIN_MOST_NAMES);
        assert_true(standin_for(&standins, &name, i % 3 ? HOST_IPV4 : HOST_IPV6, &address));
        assert_true(address.kind == HOST_IPV6 ||
                    (address.address[0] == 28 && address.address[1] / 2 == 9));
        standin_restore(&standins, &address);
        assert_string_equal(address.text, name.text);
    }
    name.text[0] = 'x';
    assert_false(standin_for(&standins, &name, HOST_IPV4, &address));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(answers_only_allowed_names),
                                       cmocka_unit_test(every_name_keeps_a_stand_in_of_its_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
