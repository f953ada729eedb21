/* bawn export: the policy, written out for a dev container, a cluster or another sandbox. */
#include "cli/cli.h"
#include "cli/options.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "tools/export/files.h"

enum {
    COMMON_OPTIONS = 2,
};

static const struct export_kind *const kinds[] = {&export_kind_claude_managed,
                                                  &export_kind_devcontainer,
                                                  &export_kind_kubernetes, &export_kind_srt};

struct invocation {
    const struct export_kind *kind;
    const char *output;
    bool force;
    struct export_request request;
};

static char *describe_kinds(void)
{
    struct buf about = {0};
    buf_add_text(&about, "Write the policy out for another system. `bawn export KIND --help` lists "
                         "a kind's own options.\n\nCommands:");
    for_each_in (kind, kinds)
        buf_printf(&about, "\n  %-16s%s", (*kind)->name, (*kind)->summary);
    return buf_take(&about);
}

/* Without a kind, it knows only the options that all kinds share. */
static struct options read_options(struct invocation *invocation, int argc, char **argv)
{
    const struct export_kind *kind = invocation->kind;
    struct option_spec own[COMMON_OPTIONS + EXPORT_MOST_OPTIONS + 1] = {
        {"--output", "DIR", "write the files here, or print them for -",
         .value = &invocation->output},
        {"--force", NULL, "replace files that exist", .on = &invocation->force},
    };
    for (size_t i = 0; kind && i < EXPORT_MOST_OPTIONS && kind->options[i].flag; i++) {
        const struct export_option *option = &kind->options[i];
        const char **value = &invocation->request.values[i];
        *value = option->fallback;
        own[COMMON_OPTIONS + i] = (struct option_spec){
            option->flag, option->value_name, option->help, .value = option->repeats ? NULL : value,
            .values = invocation->request.repeated};
    }
    autofree char *usage = xasprintf("bawn export %s [OPTION...]%s", kind ? kind->name : "KIND",
                                     kind && kind->takes_command ? " [--] COMMAND [ARG...]" : "");
    autofree char *about = kind ? xasprintf("Write %s.", kind->summary) : describe_kinds();
    const struct syntax syntax = {usage, about, own, .takes_policy = true,
                                  .ends_at_operand = !kind || kind->takes_command};
    return options_read(&syntax, argc, argv);
}

static int refuse_kind(const char *typed)
{
    static const char see_help[] = "`bawn export --help` lists the kinds";
    if (!typed || typed[0] == '-')
        return cli_refuse(see_help, "bawn export needs a kind as its first word");
    const char *names[ARRAY_LEN(kinds)];
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        names[i] = kinds[i]->name;
    const char *meant = text_suggest(typed, names, ARRAY_LEN(names));
    autofree char *guess = meant ? xasprintf("did you mean \"%s\"?", meant) : NULL;
    return cli_refuse(guess ? guess : see_help, "bawn cannot export \"%s\"", typed);
}

static void print_files(const struct export_result *result)
{
    for (size_t i = 0; i < result->file_count; i++) {
        if (result->file_count > 1)
            (void)printf("%s==> %s <==\n", i ? "\n" : "", result->files[i].name);
        const struct buf *content = &result->files[i].content;
        if (strlen(buf_text(content)) == content->len)
            (void)fputs(buf_text(content), stdout);
        else
            (void)printf("(%zu bytes that are not text)\n", content->len);
    }
}

static int deliver(const struct invocation *invocation, const struct policy *policy,
                   const struct export_result *result, struct error *err)
{
    const char *named = invocation->output ? invocation->output : invocation->kind->directory;
    if (streq(named, "-")) {
        print_files(result);
        return 0;
    }
    if (!*named)
        return fail(err, "--output is empty");
    bool from_start = invocation->output || !policy->workspace;
    autofree char *directory = path_join(from_start ? policy->start : policy->workspace, named);
    path_clean(directory);
    if (export_write(result, directory, policy->workspace, invocation->force, err) < 0)
        return -1;
    for (size_t i = 0; i < result->file_count; i++) {
        autofree char *path = path_join(directory, result->files[i].name);
        const char *below = path_below(path, policy->start);
        cli_print(stderr, "Wrote ", below ? below : path, "\n");
    }
    return 0;
}

int cmd_export(int argc, char **argv)
{
    autopolicy struct policy policy = {0};
    autostrv struct strv repeated = {0};
    struct invocation invocation = {.request = {&policy, .repeated = &repeated}};
    for_each_in (kind, kinds) {
        if (argc > 1 && streq((*kind)->name, argv[1]))
            invocation.kind = *kind;
    }
    if (!invocation.kind) {
        struct options unused = read_options(&invocation, argc, argv);
        options_free(&unused);
        return refuse_kind(argv[1]);
    }
    /* Messages name the command by its first word. */
    autofree char *name = xasprintf("export %s", argv[1]);
    argv[1] = name;
    autooptions struct options options = read_options(&invocation, argc - 1, argv + 1);
    invocation.request.command = &options.operands;
    autoexport struct export_result result = {0};
    struct error err;
    if (options_load(&options, &policy, &err) < 0 ||
        invocation.kind->make(&invocation.request, &result, &err) < 0 ||
        deliver(&invocation, &policy, &result, &err) < 0)
        return cli_fail(&err);
    if (result.unexpressed.count > 0)
        cli_print(stderr, "", "This export does not enforce:", "\n");
    for_each_string (line, &result.unexpressed)
        cli_print(stderr, "  ", *line, "\n");
    for_each_string (line, &result.advice)
        cli_print(stderr, "", *line, "\n");
    return cli_finish(0);
}
