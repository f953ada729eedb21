#include "net/standin.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* An address is a prefix, then the 32-bit number FIRST_NUMBER + n for the nth name. */
static const uint8_t ipv6_prefix[12] = {0xfd, 0x62, 0x61, 0x77, 0x6e};
static const uint32_t OWN_NUMBER = 198U << 24 | 18U << 16 | 1U;
static const uint32_t FIRST_NUMBER = OWN_NUMBER + 1;

static size_t prefix_len(enum host_kind kind)
{
    return kind == HOST_IPV6 ? sizeof ipv6_prefix : 0;
}

static void make_address(uint32_t number, enum host_kind kind, struct host *address)
{
    *address = (struct host){.kind = kind};
    number = htonl(number);
    memcpy(address->address, ipv6_prefix, prefix_len(kind));
    memcpy(address->address + prefix_len(kind), &number, sizeof number);
    (void)inet_ntop(kind == HOST_IPV6 ? AF_INET6 : AF_INET, address->address, address->text,
                    sizeof address->text);
}

void standin_own(enum host_kind kind, struct host *address)
{
    make_address(OWN_NUMBER, kind, address);
}

bool standin_for(struct standins *standins, const struct host *name, enum host_kind kind,
                 struct host *address)
{
    if (!standins->numbers)
        standins->numbers = json_object();
    const json_t *known = json_object_get(standins->numbers, name->text);
    json_int_t index = known ? json_integer_value(known) : (json_int_t)standins->names.count;
    if (!known) {
        if (index >= STANDIN_MOST_NAMES ||
            json_object_set_new_nocheck(standins->numbers, name->text, json_integer(index)) < 0)
            return false;
        strv_add(&standins->names, name->text);
    }
    make_address(FIRST_NUMBER + (uint32_t)index, kind, address);
    return true;
}

void standin_restore(const struct standins *standins, struct host *address)
{
    size_t skip = prefix_len(address->kind);
    uint32_t number = 0;
    memcpy(&number, address->address + skip, sizeof number);
    uint32_t index = ntohl(number) - FIRST_NUMBER;
    if (address->kind == HOST_NAME || memcmp(address->address, ipv6_prefix, skip) != 0 ||
        index >= standins->names.count)
        return;
    *address = (struct host){.kind = HOST_NAME};
    (void)snprintf(address->text, sizeof address->text, "%s", standins->names.items[index]);
}

void standins_free(struct standins *standins)
{
    strv_free(&standins->names);
    json_decref(standins->numbers);
    standins->numbers = NULL;
}
