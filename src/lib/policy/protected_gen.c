/* Writes data/protected.json as C, so that a run reads and parses nothing. */
#include "lib/base/macros.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct list {
    const char *key;
    const char *anchor;
    bool not_in_home;
} lists[] = {
    {"project", "ANCHOR_PROJECT", false}, {"workspace", "ANCHOR_PROJECT", true},
    {"home", "ANCHOR_HOME", false},       {"config", "ANCHOR_CONFIG", false},
    {"data", "ANCHOR_DATA", false},       {"reported", "ANCHOR_NONE", false},
};

static void require(bool holds, const char *fault, const char *text)
{
    if (!holds) {
        (void)fprintf(stderr, "protected_gen: %s: %s\n", fault, text ? text : "(no text)");
        exit(EXIT_FAILURE);
    }
}

/* Names are compared with folded paths, so one in upper case would never match. */
static const char *checked_name(const char *name)
{
    require(name && *name && *name != '/' && name[strlen(name) - 1] != '/' &&
                !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._-/")],
            "not a relative name in lower case", name);
    return name;
}

static void print_group(FILE *out, FILE *phrases, size_t number, const json_t *group)
{
    const char *reason = json_string_value(json_object_get(group, "reason"));
    const json_t *tool = json_object_get(group, "tool");
    require(reason && !strpbrk(reason, "\"\\\n"), "a group needs a plain reason", reason);
    (void)fprintf(phrases, "PHRASE(PROTECTED_%zu, \"%s\")\n", number, reason);
    size_t keys = 1 + (tool != NULL);
    for (const struct list *list = lists; list < lists + ARRAY_LEN(lists); list++) {
        const json_t *names = json_object_get(group, list->key);
        keys += json_is_array(names);
        for (size_t i = 0; i < json_array_size(names); i++)
            (void)fprintf(out, "    {\"%s\", \"@PROTECTED_%zu\", %s, %d, %d},\n",
                          checked_name(json_string_value(json_array_get(names, i))), number,
                          list->anchor, list->not_in_home, json_is_true(tool));
    }
    require(keys == json_object_size(group), "a group has an unknown key", reason);
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage", "protected_gen TABLE OUTPUT");
    json_error_t error;
    json_t *table = json_load_file(argv[1], JSON_REJECT_DUPLICATES, &error);
    require(table != NULL, argv[1], error.text);
    FILE *out = fopen(argv[2], "we");
    FILE *phrases = fopen("protected_phrases.inc", "we");
    require(out && phrases, "cannot create", argv[2]);
    (void)fputs("const struct protected_name protected_names[] = {\n", out);
    const json_t *groups = json_object_get(table, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++)
        print_group(out, phrases, i, json_array_get(groups, i));
    (void)fputs("    {0},\n};\nconst struct moved_directory moved_directories[] = {\n", out);
    const char *name = NULL;
    json_t *variable = NULL;
    json_object_foreach (json_object_get(table, "moved"), name, variable) {
        require(json_is_string(variable), "no variable for", name);
        (void)fprintf(out, "    {\"%s\", \"%s\"},\n", checked_name(name),
                      json_string_value(variable));
    }
    (void)fputs("    {0},\n};\n", out);
    json_decref(table);
    require(!ferror(out) && fclose(out) == 0 && fclose(phrases) == 0, "cannot write", argv[2]);
    return EXIT_SUCCESS;
}
