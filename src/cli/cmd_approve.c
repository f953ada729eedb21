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
    else
        for_each_json (question, questions)
            print_question(question);
    return cli_finish(0);
}

/* Shows what was printed, and waits a moment. */
static bool await_input(void)
{
    (void)fflush(stdout);
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, LOOK_EVERY_MS) > 0;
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
    for_each_in (answer, answers) {
        if (strncasecmp(*answer, reply, strlen(reply)) == 0)
            return *answer;
    }
    return reply;
}

static bool is_waiting(const json_t *question)
{
    struct error unused;
    autojson json_t *questions = run_socket_questions(&unused);
    for_each_json (other, questions) {
        if (json_equal(other, question))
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
    autobuf struct buf reply = {0};
    while (!await_input()) {
        if (is_waiting(question))
            continue;
        (void)puts("\nThat question no longer waits. Press Enter to go on.");
        (void)fflush(stdout);
        /* A reply that is on its way must not answer the next question. */
        return read_reply(&reply);
    }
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
    if (!await_input())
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
    autooptions struct options options = options_read(&syntax, argc, argv);
    const struct strv *operands = &options.operands;
    if (operands->count == 0)
        return only_list || as_json ? list(as_json) : converse();
    if (operands->count != 2 || only_list || as_json)
        return cli_refuse("use `bawn approve ID once|run|always|no`",
                          "an answer takes two words and no option");
    struct error err;
    return run_socket_answer(operands->items[0], operands->items[1], &err) < 0 ? cli_fail(&err) : 0;
}
