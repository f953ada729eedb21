#include "sandbox/forget.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/secret_value.h"
#include "policy/verdict.h"

#include <sys/mman.h>

/* Nothing in init reads these: a proxy's password, an assigned value, a source's command. */
static const enum key secret_keys[] = {KEY_PARENT_PROXY, KEY_MITM_PROXY, KEY_SET_ENV,
                                       KEY_SECRET_ENV};

static char **own_arguments;

/* The C library passes main()'s arguments to constructors. */
__attribute__((constructor)) static void find_arguments(int argc, char **argv)
{
    own_arguments = argc > 0 ? argv + 1 : argv;
}

/* The nearest bytes are overwritten. Whole pages beyond them go back to the kernel, which is
 * cheaper than touching each. Nothing else is mapped that close beneath the stack. */
__attribute__((noinline, no_sanitize_address)) void forget_stack(void)
{
    enum {
        CALL_ROOM = 512, /* for the calls below */
        FARTHEST = 8 << 20,
    };
    size_t page = (size_t)getpagesize();
    char *frame = __builtin_frame_address(0);
    size_t len = (uintptr_t)(frame - CALL_ROOM) % page + CALL_ROOM;
    (void)madvise(frame - len - FARTHEST, FARTHEST, MADV_DONTNEED);
    explicit_bzero(__builtin_alloca(len), len);
}

static void wipe_text(const char *text)
{
    if (text)
        explicit_bzero((char *)text, strlen(text));
}

static void wipe_strings(json_t *value)
{
    wipe_text(json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        wipe_strings(json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        wipe_strings(json_object_iter_value(at));
}

/* The guard finds the user's settings by these, also where the command does not get them. */
static bool locates_settings(const char *name, const char *value)
{
    bool names_directory = value[0] == '/' && (ends_with(name, "HOME") || ends_with(name, "_DIR"));
    return (names_directory || starts_with(name, "GIT_CONFIG_") ||
            streq(name, "GIT_TEMPLATE_DIR")) &&
           !is_secret_value(VALUE_OF_VARIABLE, name, value);
}

static void wipe_removed_variables(const struct policy *policy)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        autofree char *name = equals ? xstrndup(*entry, (size_t)(equals - *entry)) : NULL;
        if (!name || (verdict_env(policy, name, equals + 1).outcome != OUTCOME_ALLOW &&
                      !locates_settings(name, equals + 1)))
            wipe_text(*entry);
    }
}

void forget_inherited(const struct launch *launch)
{
    wipe_removed_variables(launch->policy);
    for (char **argument = own_arguments; *argument; argument++)
        wipe_text(*argument);
    for (size_t i = 0; i < ARRAY_LEN(secret_keys); i++) {
        for_each_rule (rule, launch->policy, secret_keys[i]) {
            wipe_text(rule->text);
            wipe_strings(rule->key == KEY_SECRET_ENV ? json_object_get(rule->detail, "source")
                                                     : rule->detail);
        }
    }
}

void forget_variable(const struct launch *launch, const char *change)
{
    size_t len = strcspn(change, "=");
    char *const *lists[] = {environ, launch->job.envp};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for (char *const *entry = lists[i]; entry && *entry; entry++) {
            if (strncmp(*entry, change, len) == 0 && (*entry)[len] == '=')
                wipe_text(*entry);
        }
    }
}

struct policy policy_less_secrets(const struct policy *policy)
{
    struct policy shown = *policy;
    for (size_t i = 0; i < ARRAY_LEN(secret_keys); i++)
        shown.lists[secret_keys[i]] = (struct rule_list){0};
    return shown;
}
