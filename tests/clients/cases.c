/* `cases COUNT`: what tests/e2e/test_packages.py expects of each client, as lines. */
#include <bawn.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static int count_open(void)
{
    int count = 0;
    DIR *listing = opendir("/proc/self/fd");
    while (listing && readdir(listing))
        count++;
    return listing && closedir(listing) == 0 ? count : -1;
}

static void answer(struct bawn_run *run, const struct bawn_message *question)
{
    struct bawn_error error;
    (void)printf("asked %s\n", question->target);
    if (bawn_allow(run, "connect", "allowed.lab.test", &error) < 0 ||
        bawn_update(run, "{\"allowedDomains\": [\"updated.lab.test\"]}", &error) < 0 ||
        bawn_allow(run, "connect", "d.lab.test", &error) < 0)
        (void)puts(error.message);
    (void)fflush(stdout);
    (void)bawn_answer(run, question->id, "once", &error);
}

static void run_to_end(const char *command, const char *settings)
{
    struct bawn_error error;
    struct bawn_run *run = bawn_spawn((const char *[]){command, NULL},
                                      &(struct bawn_options){.settings = settings}, &error);
    if (!run || bawn_wait(run, &error) < 0)
        (void)puts(error.message);
}

int main(int argc, char **argv)
{
    struct bawn_error error;
    struct bawn_options options = {.settings =
                                       "{\"network\": {\"deniedDomains\": [\"d.lab.test\"]}}",
                                   .flags = (const char *[]){"--ask", NULL}};
    struct bawn_run *run =
        argc == 2 ? bawn_spawn((const char *[]){"sh", "task", NULL}, &options, &error) : NULL;
    char refused[256] = "";
    if (!run)
        return 1;
    for (struct bawn_message message; bawn_next(run, 1, &message) == 1;) {
        if (message.kind == BAWN_QUESTION)
            answer(run, &message);
        else if (strcmp(message.outcome, "deny") == 0)
            (void)snprintf(refused, sizeof refused, "%s", message.target);
    }
    (void)printf("status %d\nrefused %s\n", bawn_wait(run, &error), refused);
    run_to_end("true", "{\"netwrok\": {}}");
    run_to_end("missing", NULL);
    int before = count_open();
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        run_to_end("true", NULL);
    (void)printf("leaked %d '%s'\n", count_open() - before, wait(NULL) < 0 ? "" : "a child");
    return 0;
}
