#include "lib/policy/keys.h"

#include "lib/base/text.h"

#define LOCK(name) (1U << (KEY_LOCK_##name - KEY_LOCK_WRITE))
#define NO_LOCK 0
#define NATIVE BOUNDARY_NATIVE
#define CONTAINER BOUNDARY_CONTAINER
#define GVISOR BOUNDARY_GVISOR
#define VM BOUNDARY_VM
#define LANDLOCK BOUNDARY_LANDLOCK
#define WITH_MOUNTS (NATIVE | CONTAINER | GVISOR | VM)
#define EVERY_BOUNDARY (WITH_MOUNTS | LANDLOCK)

static const struct {
    const char *place;
    const char *flag;
    enum key_type type;
    enum {
        FORM_SCALAR,
        FORM_LIST
    } form;
    enum key_widens widens;
    unsigned locks;
    enum {
        BY_MANAGED,
        BY_PROJECT
    } set_by;
    enum {
        GOES_OUTSIDE,
        GOES_INSIDE
    } goes;
    enum {
        IS_FIXED,
        IS_LIVE
    } changes;
    unsigned boundaries;
} keys[KEY_END] = {
    [KEY_NONE] = {.set_by = BY_PROJECT},
#define SECTION(heading)
#define KEY(name, place, flag, type, form, widens, locks, by, goes, changes, boundaries, value,    \
            help)                                                                                  \
    [KEY_##name] = {place,   flag,    TYPE_##type, FORM_##form,  WIDENS_##widens,                  \
                    (locks), BY_##by, GOES_##goes, IS_##changes, (boundaries)},
#include "lib/policy/keys.def"
#undef KEY
#undef SECTION
};

const char *key_place(enum key key)
{
    return keys[key].place;
}

const char *key_flag(enum key key)
{
    return keys[key].flag;
}

enum key_type key_type(enum key key)
{
    return keys[key].type;
}

bool key_is_list(enum key key)
{
    return keys[key].form == FORM_LIST;
}

bool key_is_limit(enum key key)
{
    return keys[key].place && starts_with(keys[key].place, "limits.");
}

enum key key_find(const char *place)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        if (streq(keys[key].place, place))
            return key;
    }
    return KEY_NONE;
}

enum key_widens key_widens(enum key key)
{
    return keys[key].widens;
}

bool lock_covers(enum key lock, enum key key)
{
    return key_is_managed_only(lock) && (keys[key].locks >> (lock - KEY_LOCK_WRITE) & 1);
}

bool key_is_managed_only(enum key key)
{
    return key < KEY_END && keys[key].set_by == BY_MANAGED;
}

bool key_goes_inside(enum key key)
{
    return keys[key].goes == GOES_INSIDE;
}

bool key_is_live(enum key key)
{
    return keys[key].changes == IS_LIVE;
}

bool key_is_held_by(enum key key, enum boundary_bit boundary)
{
    return keys[key].boundaries & boundary;
}
