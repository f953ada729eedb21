/* Turns data/tools.json into the arrays that tool_table.c includes, during the build. */
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <err.h>
#include <stdio.h>

static const char *const fields[] = {"variables", "settings", "keys",    "shown",
                                     "caches",    "writes",   "secrets", "parts",
                                     "ignored",   "data",     "marks",   "unshared"};

/* `texts` is a string or a list of them. Each becomes a row. */
static bool print_rows(FILE *out, const char *tool, const char *name, json_t *texts)
{
    bool good = true;
    for_each_json (text, texts)
        good = good && print_rows(out, tool, name, text);
    if (!json_is_string(texts))
        return good && json_is_array(texts);
    /* Within its brackets, a JSON list of strings is C too, as long as it is ASCII. */
    autojson json_t *row = json_pack("[ssO]", tool, name, texts);
    autofree char *members = json_dumps(row, JSON_EMBED);
    return members && fprintf(out, "    {%s},\n", members) > 0;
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

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(1, "takes tools.json and the file to write");
    json_error_t error;
    autojson json_t *tools = json_load_file(argv[1], JSON_REJECT_DUPLICATES, &error);
    if (!tools)
        errx(1, "%s: is not JSON: %s", argv[1], error.text);
    FILE *out = fopen(argv[2], "we");
    for (size_t i = 0; out && i < ARRAY_LEN(fields); i++) {
        if (!print_field(out, tools, fields[i]))
            errx(1, "%s: has something other than text under %s", argv[1], fields[i]);
    }
    if (!out || fclose(out) != 0)
        err(1, "%s: cannot be written", argv[2]);
    const char *tool;
    json_t *entry;
    json_object_foreach (tools, tool, entry) {
        if (!json_is_object(entry) || json_object_size(entry) > 0)
            errx(1, "%s: has an unknown field under %s", argv[1], tool);
    }
    return 0;
}
