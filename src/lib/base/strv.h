/* A list of owned strings. Zero-initialise it. Once anything was added, items ends in NULL, so
 * it serves as an argv or envp. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stddef.h>

struct strv {
    char **items;
    size_t count;
};

void strv_add(struct strv *list, const char *text);
/* Takes ownership of text. */
void strv_add_owned(struct strv *list, char *text);
void strv_printf(struct strv *list, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds each of a list that ends in NULL, such as an argv or another's `items`. It may be NULL. */
void strv_extend(struct strv *list, char *const *texts);
void strv_remove(struct strv *list, size_t index);
bool strv_contains(const struct strv *list, const char *text);
/* Sorts bytewise and drops repeats. */
void strv_sort_unique(struct strv *list);
/* Adds the non-empty pieces of text between any of the separators. */
void strv_split(struct strv *list, const char *text, const char *separators);
void strv_free(struct strv *list);

#define autostrv __attribute__((cleanup(strv_free)))
/* `item` is a char **. */
#define for_each_string(item, list) for (char **item = (list)->items; item && *item; item++)
