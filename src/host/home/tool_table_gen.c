/* Turns data/tools.json into the arrays that tool_table.c includes, during the build. */
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <stdio.h>

static const char *const fields[] = {"variables", "settings", "keys",    "shown",
                                     "caches",    "writes",   "secrets", "parts",
                                     "ignored",   "data",     "marks",   "unshared"};

/* A JSON string is a C string too, as long as it is ASCII. */
static bool print_text(FILE *out, const char *text)
{
    autojson json_t *string = text ? json_string(text) : NULL;
    return string && json_dumpf(string, out, JSON_ENCODE_ANY) == 0 && fputs(", ", out) >= 0;
}

/* `texts` is a string or a list of them. Each becomes a row. */
static bool print_rows(FILE *out, const char *tool, const char *name, const json_t *texts)
{
    if (!json_is_array(texts))
        return fputs("    {", out) >= 0 && print_text(out, tool) && print_text(out, name) &&
               print_text(out, json_string_value(texts)) && fputs("},\n", out) >= 0;
    for (size_t i = 0; i < json_array_size(texts); i++) {
        if (!print_rows(out, tool, name, json_array_get(texts, i)))
            return false;
    }
    return true;
}

/* Removes the field from each tool, so that what is left at the end is a mistake. */
static bool print_field(FILE *out, json_t *tools, const char *field)
{
    bool good = fprintf(out, "const struct tool_row tool_%s[] = {\n", field) > 0;
    const char *tool;
    json_t *entry;
    json_object_foreach (tools, tool, entry) {
        json_t *value = json_object_get(entry, field);
        const char *name;
        json_t *texts;
        json_object_foreach (value, name, texts)
            good = good && print_rows(out, tool, name, texts);
        if (value && !json_is_object(value))
            good = good && print_rows(out, tool, "", value);
        (void)json_object_del(entry, field);
    }
    return good && fputs("    {0},\n};\n", out) >= 0;
}

static int refuse(const char *file, const char *problem, const char *subject)
{
    (void)fprintf(stderr, "%s: %s %s\n", file, problem, subject);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return refuse(argv[0], "takes", "tools.json and the file to write");
    json_error_t error;
    autojson json_t *tools = json_load_file(argv[1], JSON_REJECT_DUPLICATES, &error);
    if (!tools)
        return refuse(argv[1], "is not JSON:", error.text);
    FILE *out = fopen(argv[2], "we");
    if (!out)
        return refuse(argv[2], "cannot be written:", strerror(errno));
    const char *bad = NULL;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        bad = print_field(out, tools, fields[i]) ? bad : fields[i];
    if (fclose(out) != 0)
        return refuse(argv[2], "cannot be written:", strerror(errno));
    if (bad)
        return refuse(argv[1], "has something other than text under", bad);
    const char *tool;
    json_t *entry;
    json_object_foreach (tools, tool, entry) {
        if (!json_is_object(entry) || json_object_size(entry) > 0)
            return refuse(argv[1], "has an unknown field under", tool);
    }
    return 0;
}
