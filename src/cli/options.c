#include "cli/options.h"

#include "cli/cli.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

/* The rows of keys.def, each with a key or a heading. A key without a value name is a switch. */
static const struct {
    const char *heading;
    enum key key;
    const char *value_name;
    const char *help;
} rule_flags[] = {
#define SECTION(text) {.heading = (text)},
#define KEY(name, place, flag, type, form, widens, locks, by, goes, changes, boundaries, value,    \
            help)                                                                                  \
    {NULL, KEY_##name, value, help},
#include "lib/policy/keys.def"
#undef KEY
#undef SECTION
};

/* What other tools call them. The nearest spelling would be a flag that allows something else. */
static const struct {
    const char *typed;
    const char *flag;
} synonyms[] = {
    {"--allow-net", "--allow-host"},
    {"--allow-network", "--allow-host"},
    {"--allow-domain", "--allow-host"},
    {"--allow-url", "--allow-host"},
    {"--allow-port", "--allow-host-port"},
    {"--allow-env", "--pass-env"},
    {"--deny-net", "--deny-host"},
    {"--deny-domain", "--deny-host"},
    {"--config", "--settings"},
    {"--port", "--publish"},
    {"-p", "--publish"},
    {"-e", "--env"},
    {"-q", "--quiet"},
};

enum {
    HELP_COLUMN = 30,
};

/* One option of any kind. */
struct entry {
    struct option_spec spec;
    enum key key;
    const char *heading;
};

struct table {
    struct entry *entries;
    size_t count;
};

static void free_table(struct table *table)
{
    free(table->entries);
}

static const struct entry *find(const struct table *table, const char *flag, size_t len)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *known = table->entries[i].spec.flag;
        if (strncmp(known, flag, len) == 0 && known[len] == '\0')
            return &table->entries[i];
    }
    return NULL;
}

static void add(struct table *table, struct entry entry)
{
    if (find(table, entry.spec.flag, strlen(entry.spec.flag)))
        return;
    table->entries = array_grow(table->entries, table->count, sizeof entry);
    table->entries[table->count++] = entry;
}

static void fill_table(struct table *table, const struct syntax *syntax,
                       struct settings_request *request, bool *help)
{
    const struct option_spec sources[] = {
        {"--settings", "FILE", "read settings of bawn, srt, Claude Code or Codex",
         .values = &request->files},
        {"--from", "claude|codex", "read that agent's own settings", .values = &request->tools},
        {"--profile", "NAME", "start from a profile", .values = &request->profiles},
        {"--workspace", "DIR", "use this directory as the workspace", .value = &request->workspace},
    };
    for (const struct option_spec *own = syntax->own; own && own->flag; own++)
        add(table, (struct entry){.spec = *own});
    add(table, (struct entry){.spec = {"--help", NULL, "show this help", .on = help}});
    table->entries[0].heading = "Options";
    for (size_t i = 0; syntax->takes_policy && i < ARRAY_LEN(sources); i++)
        add(table,
            (struct entry){sources[i], .heading = i == 0 ? "Where policy comes from" : NULL});
    for (size_t i = 1; syntax->takes_policy && i < ARRAY_LEN(rule_flags); i++) {
        enum key key = rule_flags[i].key;
        if (key_flag(key))
            add(table, (struct entry){
                           {key_flag(key), rule_flags[i].value_name, .help = rule_flags[i].help},
                           key,
                           rule_flags[i - 1].heading});
    }
}

static void print_help(const struct syntax *syntax, const struct table *table)
{
    const char *label = "Usage:";
    for (const char *line = syntax->usage; *line; line += strcspn(line, "\n"), line += *line != 0) {
        line += strspn(line, " ");
        (void)printf("%-6s %.*s\n", label, (int)strcspn(line, "\n"), line);
        label = "";
    }
    (void)printf("%s\n", syntax->about);
    for (size_t i = 0; i < table->count; i++) {
        const struct entry *entry = &table->entries[i];
        const char *value = entry->spec.value_name;
        if (entry->heading)
            (void)printf("\n%s:\n", entry->heading);
        int used = printf("  %s%s%s", entry->spec.flag, value ? " " : "", value ? value : "");
        (void)printf("%*s  %s\n", used < HELP_COLUMN ? HELP_COLUMN - used : 0, "",
                     entry->spec.help);
    }
    if (syntax->takes_policy)
        (void)puts("\nAn option that adds to a list can be repeated. See bawn-settings(5).");
}

static int refuse_unknown(const struct table *table, const char *command, const char *word,
                          size_t len, struct error *err)
{
    autofree char *typed = xstrndup(word, len);
    autostrv struct strv known = {0};
    const char *completed = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const char *flag = table->entries[i].spec.flag;
        if (flag[1] == '-')
            strv_add(&known, flag);
        if (!completed && len > strlen("--a") && starts_with(flag, typed))
            completed = flag;
    }
    const char *meant = text_suggest(typed, (const char *const *)known.items, known.count);
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++) {
        if (streq(typed, synonyms[i].typed) && strv_contains(&known, synonyms[i].flag))
            meant = synonyms[i].flag;
    }
    error_set(err, 0, "unknown option '%s'", typed);
    if (meant || completed)
        return fail_with_fix(err, "did you mean %s?", meant ? meant : completed);
    return fail_with_fix(err, "`bawn %s --help` lists the options", command);
}

static int store(const struct entry *entry, const char *value, struct options *options,
                 struct error *err)
{
    const struct option_spec *spec = &entry->spec;
    if (entry->key != KEY_NONE)
        settings_request_add(&options->request, entry->key, value ? value : "true");
    else if (spec->on && value)
        return fail(err, "%s takes no value", spec->flag);
    else if (spec->on)
        *spec->on = true;
    else if (spec->value)
        *spec->value = value;
    else if (value)
        strv_add(spec->values, value);
    return 0;
}

/* Reads the option at argv[*at], and moves to its last word. */
static int take_option(const struct table *table, int argc, char **argv, int *at,
                       struct options *options, struct error *err)
{
    const char *word = streq(argv[*at], "-h") ? "--help" : argv[*at];
    size_t len = word[1] == '-' ? strcspn(word, "=") : strlen(word);
    const struct entry *entry = find(table, word, len);
    if (!entry)
        return refuse_unknown(table, argv[0], word, len, err);
    const char *value = word[len] == '=' ? word + len + 1 : NULL;
    if (!value && entry->spec.value_name) {
        /* Taking the next option for a path would lose that option in silence. */
        const char *next = *at + 1 < argc ? argv[*at + 1] : NULL;
        if (!next || (word[1] == '-' && starts_with(next, "--"))) {
            error_set(err, 0, "%s needs a value", entry->spec.flag);
            return fail_with_fix(err, "write %s %s", entry->spec.flag, entry->spec.value_name);
        }
        value = argv[++*at];
    }
    return store(entry, value, options, err);
}

static int take_all(const struct syntax *syntax, const struct table *table, int argc, char **argv,
                    struct options *options, struct error *err)
{
    bool ended = false;
    for (int at = 1; at < argc; at++) {
        if (!ended && streq(argv[at], "--")) {
            ended = true;
        } else if (!ended && argv[at][0] == '-' && argv[at][1] != '\0') {
            if (take_option(table, argc, argv, &at, options, err) < 0)
                return -1;
        } else if (syntax->takes_operands || syntax->ends_at_operand) {
            strv_add(&options->operands, argv[at]);
            ended = ended || syntax->ends_at_operand;
        } else {
            error_set(err, 0, "unexpected argument '%s'", argv[at]);
            return fail_with_fix(err, "see `bawn %s --help`", argv[0]);
        }
    }
    return 0;
}

bool options_parse(const struct syntax *syntax, int argc, char **argv, struct options *options,
                   int *status)
{
    __attribute__((cleanup(free_table))) struct table table = {0};
    bool help = false;
    struct error err;
    fill_table(&table, syntax, &options->request, &help);
    int result = take_all(syntax, &table, argc, argv, options, &err);
    if (help) {
        print_help(syntax, &table);
        *status = cli_finish(0);
    } else if (result < 0) {
        options->failure = err;
        *status = cli_fail(&err);
    }
    return !help && result == 0;
}

int options_load(const struct options *options, struct policy *policy, struct error *err)
{
    if (settings_load(&options->request, policy, err) < 0)
        return -1;
    for_each_string (warning, &policy->warnings)
        say_notice(*warning);
    return 0;
}

void options_free(struct options *options)
{
    settings_request_free(&options->request);
    strv_free(&options->operands);
}
