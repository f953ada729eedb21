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

static const struct entry *find(const struct table *table, const char *flag, size_t len)
{
    for (size_t i = 0; i < table->count; i++) {
        const char *known = table->entries[i].spec.flag;
        if (strncmp(known, flag, len) == 0 && known[len] == '\0')
            return &table->entries[i];
    }
    return NULL;
}

static void add(struct table *table, struct option_spec spec, enum key key, const char *heading)
{
    if (!find(table, spec.flag, strlen(spec.flag)))
        (void)array_add(table->entries, table->count, (struct entry){spec, key, heading});
}

static void fill_table(struct table *table, const struct syntax *syntax,
                       struct settings_request *request, bool *help)
{
    const struct option_spec workspace = {
        "--workspace", "DIR", "use this directory as the workspace", .value = &request->workspace};
    const struct option_spec sources[] = {
        {"--settings", "FILE", "read settings of bawn, srt, Claude Code or Codex",
         .values = &request->files},
        {"--from", "claude|codex", "read that agent's own settings", .values = &request->tools},
        {"--profile", "NAME", "start from a profile", .values = &request->profiles},
        workspace,
    };
    for (const struct option_spec *own = syntax->own; own && own->flag; own++)
        add(table, *own, KEY_NONE, NULL);
    if (syntax->takes_workspace)
        add(table, workspace, KEY_NONE, NULL);
    add(table, (struct option_spec){"--help", NULL, "show this help", .on = help}, KEY_NONE, NULL);
    table->entries[0].heading = "Options";
    if (!syntax->takes_policy)
        return;
    for_each_in (source, sources)
        add(table, *source, KEY_NONE, source == sources ? "Where policy comes from" : NULL);
    for_each_in (row, rule_flags) {
        const struct option_spec spec = {key_flag(row->key), row->value_name, .help = row->help};
        if (spec.flag)
            add(table, spec, row->key, row[-1].heading);
    }
}

static void print_help(const struct syntax *syntax, const struct table *table)
{
    autostrv struct strv usages = {0};
    strv_split(&usages, syntax->usage, "\n");
    for_each_string (line, &usages)
        (void)printf("%-6s %s\n", line == usages.items ? "Usage:" : "", *line + strspn(*line, " "));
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
    for_each_in (synonym, synonyms) {
        if (streq(typed, synonym->typed) && strv_contains(&known, synonym->flag))
            meant = synonym->flag;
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
    struct table table = {0};
    bool help = false;
    fill_table(&table, syntax, &options->request, &help);
    int result = take_all(syntax, &table, argc, argv, options, &options->failure);
    if (help) {
        print_help(syntax, &table);
        *status = cli_finish(0);
    } else if (result < 0) {
        *status = cli_fail(&options->failure);
    }
    free(table.entries);
    return !help && result == 0;
}

struct options options_read(const struct syntax *syntax, int argc, char **argv)
{
    struct options options = {0};
    int status = 0;
    if (options_parse(syntax, argc, argv, &options, &status))
        return options;
    options_free(&options);
    exit(status);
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
