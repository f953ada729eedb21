#include "lib/net/standin.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* An address is a prefix, then a 32-bit number of the IPv4 range. */
static const uint8_t ipv6_prefix[12] = {0x3f, 0xfe, 0x62, 0x61, 0x77, 0x6e};
static const uint32_t OWN_NUMBER = 28U << 24 | 18U << 16 | 1U;
static const uint32_t VARYING_BITS = UINT32_MAX >> STANDIN_IPV4_BITS;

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

/* Some clients take an address that ends in 0 or 255 for a network or a broadcast. */
static bool is_usable(uint32_t number)
{
    return number != OWN_NUMBER && (uint8_t)number != 0 && (uint8_t)number != UINT8_MAX;
}

static const char *name_at(const struct standins *standins, uint32_t number)
{
    autofree char *key = xasprintf("%x", number);
    return json_string_value(json_object_get(standins->names, key));
}

bool standin_for(struct standins *standins, const struct host *name, enum host_kind kind,
                 struct host *address)
{
    if (!standins->names)
        standins->names = json_object();
    /* An odd step visits every number, and there are more of them than names. */
    uint64_t digest = text_digest(0, name->text);
    uint32_t step = (uint32_t)(digest >> 32) | 1U;
    for (uint32_t at = (uint32_t)digest;; at += step) {
        uint32_t number = (OWN_NUMBER & ~VARYING_BITS) | (at & VARYING_BITS);
        const char *holder = name_at(standins, number);
        if (!is_usable(number) || (holder && !streq(holder, name->text)))
            continue;
        autofree char *key = xasprintf("%x", number);
        if (!holder && (json_object_size(standins->names) >= STANDIN_MOST_NAMES ||
                        json_object_set_new(standins->names, key, json_string(name->text)) < 0))
            return false;
        make_address(number, kind, address);
        return true;
    }
}

void standin_restore(const struct standins *standins, struct host *address)
{
    size_t skip = prefix_len(address->kind);
    uint32_t number = 0;
    memcpy(&number, address->address + skip, sizeof number);
    const char *name = name_at(standins, ntohl(number));
    if (address->kind == HOST_NAME || memcmp(address->address, ipv6_prefix, skip) != 0 || !name)
        return;
    *address = (struct host){.kind = HOST_NAME};
    (void)snprintf(address->text, sizeof address->text, "%s", name);
}

void standins_free(struct standins *standins)
{
    json_decref(steal(standins->names));
}
