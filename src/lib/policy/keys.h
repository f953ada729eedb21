/* The columns of keys.def. */
#pragma once

#include <stdbool.h>

enum key {
    KEY_NONE,
#define SECTION(heading)
#define KEY(name, ...) KEY_##name,
#include "lib/policy/keys.def"
#undef KEY
#undef SECTION
    KEY_END,
};

enum key_type {
    TYPE_PATH,   /* a path or a glob */
    TYPE_FILE,   /* a path, never a glob */
    TYPE_SOCKET, /* a path, a glob or @NAME */
    TYPE_HOST,
    TYPE_PORT,
    TYPE_BOOL,
    TYPE_COUNT,
    TYPE_SIZE,
    TYPE_DURATION,
    TYPE_DECIMAL,
    TYPE_TEXT,
    TYPE_NAME,       /* of a variable; may hold * and ? */
    TYPE_ASSIGNMENT, /* NAME=VALUE */
    TYPE_OBJECT,
    TYPE_REQUEST,
};

enum key_widens {
    WIDENS_ALWAYS,
    WIDENS_NEVER,
    WIDENS_IF_ON,
    WIDENS_IF_OFF,       /* and a lower layer has it on */
    WIDENS_IF_HIGHER,    /* than a lower layer's limit */
    WIDENS_UNLESS_LOWER, /* the same, for a limit that has a default of the kernel's */
};

enum boundary_bit {
    BOUNDARY_NATIVE = 1,
    BOUNDARY_CONTAINER = 2,
    BOUNDARY_GVISOR = 4,
    BOUNDARY_VM = 8,
    BOUNDARY_LANDLOCK = 16,
};

/* "filesystem.allowWrite" and "--allow-write"; the flag may be NULL. */
const char *key_place(enum key key);
const char *key_flag(enum key key);
enum key_type key_type(enum key key);
bool key_is_list(enum key key);
bool key_is_limit(enum key key);
/* KEY_NONE if no key has that place. */
enum key key_find(const char *place);
enum key_widens key_widens(enum key key);
/* False, too, where `lock` is no lock. */
bool lock_covers(enum key lock, enum key key);
/* Whether the key is a lock, or another one that counts only in managed settings. */
bool key_is_managed_only(enum key key);
bool key_goes_inside(enum key key);
bool key_is_live(enum key key);
bool key_is_held_by(enum key key, enum boundary_bit boundary);
