bawn-run(1)

# NAME

bawn-run - run a command with limited access to files and hosts

# SYNOPSIS

*bawn run* [_OPTION_...] [--] _COMMAND_ [_ARG_...]++
*bawn run* [_OPTION_...] *-c* _STRING_

# DESCRIPTION

Runs _COMMAND_ so that it can write only to the workspace, sees the system and your
tools but not the rest of your home or the workspace's secret files, and reaches only the hosts that are allowed. Options end at _COMMAND_.
When the command ends, bawn lists what was refused on standard error, with the
flag that would allow it.

# OPTIONS

The options that choose and change the policy are in *bawn-settings*(5).

*-c* _STRING_
	Run _STRING_ with bash, or with sh where there is none.

*--name* _NAME_
	Share one sandbox with the other runs of this name: /tmp, loopback and
	background jobs. The first run fixes its workspace and policy. It needs the
	native or the landlock boundary.

*--idle* _DURATION_
	End a named sandbox after this long without a command. The default is 15m,
	and 0 ends it at once.

*--learn* _FILE_
	Enforce the policy as usual, then write the smallest rules that would have
	allowed what was refused, reads included, as a file for *--settings*.
	Credential stores, protected names and the directories that hold them are
	listed there, never proposed.
	_FILE_ must be new, empty, or from an earlier *--learn*.

*--ask*
	Hold a connection to an unlisted host until it is answered in
	*bawn-approve*(1) or over *--control-fd*. No answer means no. The setting is
	*network.ask*, and *network.strictAllowlist* turns it off.

*--ask-timeout* _DURATION_
	How long a question waits. The default and the most is 2m.

*--control-fd* _N_
	Exchange JSON Lines with the program that started bawn, over the inherited
	socket _N_: events, questions, answers and new network rules. The messages
	are in docs/reference/embedding.md.

*--settings-fd* _N_
	Add the settings that the inherited descriptor _N_ holds.

*--learn*, *--ask-timeout*, *--control-fd* and *--settings-fd* cannot be used with *--name*.
*--ask* holds for a named sandbox if its first run had it.

# EXIT STATUS

The command's, or 128+N after signal N. 124 after *--timeout*, 125 if bawn
itself failed, 126 if the command could not be run, 127 if it was not found.

# ENVIRONMENT

*BAWN_SANDBOX*
	Set to 1 inside.

# EXAMPLES

	bawn run -- make test

	bawn run --allow-host github.com -- git fetch

# SEE ALSO

*bawn*(1), *bawn-approve*(1), *bawn-settings*(5), *bawn-why*(1)
