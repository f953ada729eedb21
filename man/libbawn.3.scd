libbawn(3)

# NAME

libbawn - run commands in a bawn sandbox

# SYNOPSIS

*#include <bawn.h>*

Compile and link with the output of *pkg-config --cflags --libs bawn*.

# DESCRIPTION

The library starts the *bawn* program that was installed with it, by
*posix_spawn*(3), and exchanges messages with it. It starts no thread and sets no
signal handler. _bawn.h_ describes each argument.

*bawn_spawn*(_argv_, _options_, _error_)
	Starts a command. _options_ may be NULL, or has settings as JSON, flags of
	*bawn-run*(1), a directory, an environment and three descriptors. It fails if
	the settings are refused.

*bawn_next*(_run_, _wait_, _message_)
	Gives the next event, or under *--ask* the next question. *bawn_descriptor*(_run_)
	becomes readable when there may be one.

*bawn_answer*(_run_, _id_, _answer_, _error_)
	Answers a question with once, run, always or no.

*bawn_allow*(_run_, _what_, _value_, _error_)
	Adds a rule, as *bawn-allow*(1) does.

*bawn_update*(_run_, _network_, _error_)
	Lays network rules over those that the run began with.

*bawn_wait*(_run_, _error_)
	Waits for the end, frees the run, and returns the command's exit status. It
	fails if the command could not start. Call it for every run. To end one early,
	signal *bawn_process*(_run_).

# RETURN VALUE

A function that fails returns -1 or NULL, and fills _error_ with the cause and the fix.

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-settings*(5)
