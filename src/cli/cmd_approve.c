#include "cli/cli.h"
#include "cli/options.h"
#include "host/live/run_socket.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/event.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

enum {
    LOOK_EVERY_MS = 250,
    LONGEST_REPLY = 64,
};

static void print_field(const char *before, const json_t *question, const char *field)
{
    const char *text = event_text(question, field);
    if (*text)
        cli_print(stdout, before, text, "");
}

static void print_question(const json_t *question)
{
    bool bracketed = strchr(event_text(question, "host"), ':') != NULL;
    print_field("", question, "id");
    (void)printf("  %s", cli_colour(stdout, COLOUR_BOLD));
    print_field(bracketed ? "connect [" : "connect ", question, "host");
    (void)printf("%s:%lld", bracketed ? "]" : "",
                 json_integer_value(json_object_get(question, "port")));
    print_field("\n  request: ", question, "request");
    (void)fputs(cli_colour(stdout, COLOUR_PLAIN), stdout);
    print_field("\n  command: ", question, "command");
    print_field("\n  in: ", question, "workspace");
    (void)putchar('\n');
}

static int list(bool as_json)
{
    struct error err;
    autojson json_t *questions = run_socket_questions(&err);
    if (!questions)
        return cli_fail(&err);
    if (as_json)
        cli_print_json(questions);
    for (size_t i = 0; !as_json && i < json_array_size(questions); i++)
        print_question(json_array_get(questions, i));
    return cli_finish(0);
}

/* Unbuffered, so that poll() sees what is left. Returns false at the end of input. */
static bool read_reply(struct buf *reply)
{
    for (char byte = 0; read(STDIN_FILENO, &byte, 1) == 1;) {
        if (byte == '\n')
            return true;
        if (byte != ' ' && byte != '\r' && reply->len < LONGEST_REPLY)
            buf_add_char(reply, byte);
    }
    return false;
}

/* Any start of a word will do, and an empty reply is no. */
static const char *complete(const char *reply)
{
    static const char *const answers[] = {"no", "once", "run", "always"};
    for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
        if (strncasecmp(answers[i], reply, strlen(reply)) == 0)
            return answers[i];
    }
    return reply;
}

static bool is_waiting(const json_t *question)
{
    struct error unused;
    autojson json_t *questions = run_socket_questions(&unused);
    for (size_t i = 0; i < json_array_size(questions); i++) {
        if (json_equal(json_array_get(questions, i), question))
            return true;
    }
    return false;
}

/* Returns false at the end of input. */
static bool put_to_user(const json_t *question)
{
    /* What was typed before this question appeared was meant for another. */
    (void)tcflush(STDIN_FILENO, TCIFLUSH);
    print_question(question);
    (void)printf(
        "Allow it? [o]nce, %s%s[N]o: ", json_object_get(question, "once") ? "" : "for this [r]un, ",
        json_object_get(question, "request") ? "" : "[a]lways, ");
    (void)fflush(stdout);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&input, 1, LOOK_EVERY_MS) <= 0) {
        if (is_waiting(question))
            continue;
        (void)puts("\nThat question no longer waits. Press Enter to go on.");
        (void)fflush(stdout);
        /* A reply that is on its way must not answer the next question. */
        autobuf struct buf late = {0};
        return read_reply(&late);
    }
    autobuf struct buf reply = {0};
    if (!read_reply(&reply))
        return false;
    const char *answer = complete(buf_text(&reply));
    struct error err;
    bool refused = streq(answer, "no");
    if (run_socket_answer(event_text(question, "id"), answer, &err) < 0)
        (void)cli_fail(&err);
    else
        (void)printf("%s%s%s\n", cli_colour(stdout, refused ? COLOUR_BAD : COLOUR_GOOD),
                     refused ? "refused" : "allowed", cli_colour(stdout, COLOUR_PLAIN));
    return true;
}

/* Returns false once no more input can come. A terminal's input is dropped; a pipe's waits. */
static bool idle(void)
{
    (void)fflush(stdout);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, LOOK_EVERY_MS) <= 0)
        return true;
    autobuf struct buf stray = {0};
    if (isatty(STDIN_FILENO))
        return read_reply(&stray);
    int unread = 0;
    return ioctl(STDIN_FILENO, FIONREAD, &unread) == 0 && unread > 0 &&
           poll(NULL, 0, LOOK_EVERY_MS) <= 0;
}

static int converse(void)
{
    (void)puts("Waiting for questions from `bawn run --ask`. Ctrl-D ends this.");
    for (;;) {
        struct error err;
        autojson json_t *questions = run_socket_questions(&err);
        if (!questions)
            return cli_fail(&err);
        const json_t *question = json_array_get(questions, 0);
        if (!(question ? put_to_user(question) : idle()))
            return cli_finish(0);
    }
}

int cmd_approve(int argc, char **argv)
{
    bool only_list = false;
    bool as_json = false;
    const struct option_spec own[] = {
        {"--list", NULL, "print the questions that wait, and end", .on = &only_list},
        {"--json", NULL, "the same as JSON", .on = &as_json},
        {0},
    };
    const struct syntax syntax = {
        "bawn approve\nbawn approve --list [--json]\nbawn approve ID once|run|always|no",
        "Answer the questions of `bawn run --ask`, from another terminal.", own,
        .takes_operands = true};
    autooptions struct options options = {0};
    int status = 0;
    if (!options_parse(&syntax, argc, argv, &options, &status))
        return status;
    const struct strv *operands = &options.operands;
    if (operands->count == 0)
        return only_list || as_json ? list(as_json) : converse();
    struct error err;
    if (operands->count != 2 || only_list || as_json) {
        error_set(&err, 0, "an answer takes two words and no option");
        error_set_fix(&err, "use `bawn approve ID once|run|always|no`");
        return cli_fail(&err);
    }
    return run_socket_answer(operands->items[0], operands->items[1], &err) < 0 ? cli_fail(&err) : 0;
}
