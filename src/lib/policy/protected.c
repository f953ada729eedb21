#include "lib/policy/protected.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <pthread.h>

#include "protected_names.inc"

bool protected_configures_tool(const struct protected_name *name)
{
    return name->configures_tool;
}

/* The letters that Unicode folds to ASCII. None grows. */
static const struct {
    const char *from;
    const char *to;
} ascii_folds[] = {
    {"\u017f", "s"},  {"\u212a", "k"},   {"\u00df", "ss"}, {"\u1e9e", "ss"},
    {"\ufb00", "ff"}, {"\ufb01", "fi"},  {"\ufb02", "fl"}, {"\ufb03", "ffi"},
    {"\ufb05", "st"}, {"\ufb04", "ffl"}, {"\ufb06", "st"}, {"\u0131", "i"},
};

/* The invisible characters that ext4 and HFS+ skip when they compare names: bounds in UTF-8. */
static const char *const invisible[][2] = {
    {"\u00ad", "\u00ad"},         {"\u034f", "\u034f"},         {"\u061c", "\u061c"},
    {"\u115f", "\u1160"},         {"\u17b4", "\u17b5"},         {"\u180b", "\u180f"},
    {"\u200b", "\u200f"},         {"\u202a", "\u202e"},         {"\u2060", "\u206f"},
    {"\u3164", "\u3164"},         {"\ufe00", "\ufe0f"},         {"\ufeff", "\ufeff"},
    {"\uffa0", "\uffa0"},         {"\ufff0", "\ufff8"},         {"\U0001bca0", "\U0001bca3"},
    {"\U0001d173", "\U0001d17a"}, {"\U000e0000", "\U000e0fff"},
};

/* Folds the character at `from`, which is not ASCII. Returns the bytes that it used. */
static size_t fold_wide(const char *from, size_t left, char **to)
{
    for_each_in (fold, ascii_folds) {
        if (starts_with(from, fold->from)) {
            *to = mempcpy(*to, fold->to, strlen(fold->to));
            return strlen(fold->from);
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(invisible); i++) {
        size_t len = strlen(invisible[i][0]);
        if (len <= left && memcmp(from, invisible[i][0], len) >= 0 &&
            memcmp(from, invisible[i][1], len) <= 0)
            return len;
    }
    *(*to)++ = *from;
    return 1;
}

static char *fold_name(const char *name, size_t len, char *out)
{
    char *to = out;
    for (size_t at = 0; at < len;) {
        char c = name[at];
        if ((unsigned char)c >= 0x80) {
            at += fold_wide(name + at, len - at, &to);
        } else {
            *to++ = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
            at++;
        }
    }
    /* Windows filesystems drop these. */
    while (to > out && (to[-1] == '.' || to[-1] == ' '))
        to--;
    return to > out ? to : mempcpy(out, name, len);
}

char *protected_fold(const char *path)
{
    char *folded = xmalloc(strlen(path) + 1);
    for (char *to = folded;; path++) {
        size_t len = strcspn(path, "/");
        to = fold_name(path, len, to);
        path += len;
        *to++ = *path;
        if (!*path)
            return folded;
    }
}

static bool leads_with(const char *path, const char *name)
{
    if (path[0] != name[0] || path[1] != name[1])
        return false;
    size_t len = strlen(name);
    return strncmp(path, name, len) == 0 && (path[len] == '\0' || path[len] == '/');
}

static const char *next_component(const char *path)
{
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

static bool leads_with_dependency(const char *path)
{
    static const char *const folders[] = {
        "node_modules", "bower_components", "vendor", "site-packages", "dist-packages", "_deps",
    };
    for_each_in (folder, folders) {
        if (leads_with(path, *folder))
            return true;
    }
    return false;
}

static bool is_reported(const struct protected_name *entry)
{
    return entry->anchor == ANCHOR_PROJECT || entry->anchor == ANCHOR_NONE;
}

/* For each first byte of a reported name, the second ones, folded to six bits. */
static uint64_t beginnings[UINT8_MAX + 1];

static uint64_t second_byte(const char *name)
{
    return UINT64_C(1) << (name[0] ? (unsigned char)name[1] % 64 : 0);
}

static void find_beginnings(void)
{
    for (const struct protected_name *entry = protected_names; entry->name; entry++) {
        if (is_reported(entry))
            beginnings[(unsigned char)entry->name[0]] |= second_byte(entry->name);
    }
}

const char *protected_reported(const char *relative)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, find_beginnings);
    for (const char *at = relative; at && !leads_with_dependency(at); at = next_component(at)) {
        if (!(beginnings[(unsigned char)at[0]] & second_byte(at)))
            continue;
        for (const struct protected_name *entry = protected_names; entry->name; entry++) {
            if (is_reported(entry) && leads_with(at, entry->name))
                return entry->reason;
        }
    }
    return NULL;
}

bool protected_in_project(const char *relative)
{
    autofree char *folded = protected_fold(relative);
    for (const char *at = folded; at; at = next_component(at)) {
        for (const struct protected_name *entry = protected_names; entry->name; entry++) {
            if (entry->anchor == ANCHOR_PROJECT &&
                (leads_with(at, entry->name) || leads_with(entry->name, at)))
                return true;
        }
    }
    return false;
}

bool protected_in_dependency(const char *path)
{
    while (path && !leads_with_dependency(path))
        path = next_component(path);
    return path != NULL;
}

bool protected_is_container(const char *name)
{
    for (const struct protected_name *entry = protected_names; entry->name; entry++) {
        if (is_reported(entry) && leads_with(entry->name, name) && !streq(entry->name, name))
            return true;
    }
    return false;
}
