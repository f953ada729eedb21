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

struct invocation {
    const struct export_kind *kind;
    const char *output;
    bool force;
    struct export_choice choices[EXPORT_MOST_OPTIONS];
    struct options options;
};

static void free_invocation(struct invocation *invocation)
{
    for (size_t i = 0; i < EXPORT_MOST_OPTIONS; i++)
        strv_free(&invocation->choices[i].values);
    options_free(&invocation->options);
}

static char *describe_kinds(void)
{
    struct buf about = {0};
    buf_add_text(&about, "Write the policy out for another system. `bawn export KIND --help` lists "
                         "a kind's own options.\n\nCommands:");
    for (const struct export_kind *const *kind = export_kinds; *kind; kind++)
        buf_printf(&about, "\n  %-16s%s", (*kind)->name, (*kind)->summary);
    return buf_take(&about);
}

/* Without a kind, it knows only the options that all kinds share. */
static bool parse(struct invocation *invocation, int argc, char **argv, int *status)
{
    const struct export_kind *kind = invocation->kind;
    struct option_spec own[COMMON_OPTIONS + EXPORT_MOST_OPTIONS + 1] = {
        {"--output", "DIR", "write the files here, or print them for -",
         .value = &invocation->output},
        {"--force", NULL, "replace files that exist", .on = &invocation->force},
    };
    for (size_t i = 0; kind && i < EXPORT_MOST_OPTIONS && kind->options[i].flag; i++) {
        const struct export_option *option = &kind->options[i];
        struct export_choice *choice = &invocation->choices[i];
        own[COMMON_OPTIONS + i] = (struct option_spec){
            option->flag, option->value_name, option->help,
            .on = option->value_name ? NULL : &choice->on, .values = &choice->values};
    }
    autofree char *usage = xasprintf("bawn export %s [OPTION...]%s", kind ? kind->name : "KIND",
                                     kind && kind->takes_command ? " [--] COMMAND [ARG...]" : "");
    autofree char *about = kind ? xasprintf("Write %s.", kind->summary) : describe_kinds();
    const struct syntax syntax = {usage, about, own, .takes_policy = true,
                                  .ends_at_operand = !kind || kind->takes_command};
    return options_parse(&syntax, argc, argv, &invocation->options, status);
}

static int refuse_kind(const char *typed)
{
    autostrv struct strv names = {0};
    for (const struct export_kind *const *kind = export_kinds; *kind; kind++)
        strv_add(&names, (*kind)->name);
    struct error err;
    const char *meant = NULL;
    if (typed && typed[0] != '-') {
        error_set(&err, 0, "bawn cannot export \"%s\"", typed);
        meant = text_suggest(typed, (const char *const *)names.items, names.count);
    } else {
        error_set(&err, 0, "bawn export needs a kind as its first word");
    }
    if (meant)
        error_set_fix(&err, "did you mean \"%s\"?", meant);
    else
        error_set_fix(&err, "`bawn export --help` lists the kinds");
    return cli_fail(&err);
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
    __attribute__((cleanup(free_invocation))) struct invocation invocation = {0};
    for (const struct export_kind *const *kind = export_kinds; *kind && argc > 1; kind++) {
        if (streq((*kind)->name, argv[1]))
            invocation.kind = *kind;
    }
    int status = 0;
    if (!invocation.kind)
        return parse(&invocation, argc, argv, &status) ? refuse_kind(argv[1]) : status;
    /* Messages name the command by its first word. */
    autofree char *name = xasprintf("export %s", argv[1]);
    argv[1] = name;
    if (!parse(&invocation, argc - 1, argv + 1, &status))
        return status;
    autopolicy struct policy policy = {0};
    autoexport struct export_result result = {0};
    const struct export_request request = {&policy, invocation.choices,
                                           &invocation.options.operands};
    struct error err;
    if (options_load(&invocation.options, &policy, &err) < 0 ||
        invocation.kind->make(&request, &result, &err) < 0 ||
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
