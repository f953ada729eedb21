bawn(1)

# NAME

bawn - a sandbox for coding agents

# SYNOPSIS

*bawn run* [_OPTION_...] [--] _COMMAND_ [_ARG_...]

*bawn* [_OPTION_...] _PROFILE_ [_ARG_...]

*bawn* _SUBCOMMAND_ [_OPTION_...]

*bawn* *--help* | *--version*

# DESCRIPTION

*bawn* limits the files and the hosts that a coding agent, or a single command,
can use. Linux holds those limits. The default boundary needs no daemon, no
privilege and no other program.

With no settings, the command can write to the workspace (the git work tree
that you are in, or the current directory), to a private _/tmp_ and to a home of
its own. It can read the system and your tools, but not the rest of your home or
the workspace's secret files, and it can reach no host.
Files that something outside the sandbox would run, such as git hooks, cannot be
created or changed.

With the name of a profile, such as claude, codex, gemini, opencode, pi or
copilot, bawn runs the program of that name under that profile.

If bawn cannot enforce a rule, it does not start the command, and gives the
cause and the fix.

# COMMANDS

*bawn --help* lists them all, and *bawn* _SUBCOMMAND_ *--help* lists the options
of one.

*bawn-run*(1)
	Run a command in the sandbox.

*bawn-allow*(1)
	Widen this workspace's running sandboxes.

*bawn-undo*(1)
	Take back what a run changed.

*bawn-status*(1), *bawn-log*(1)
	Show the running sandboxes, or a past run.

*bawn-gc*(1)
	Show and free what bawn keeps.

*bawn-policy*(1)
	Show the rules that apply and where each comes from.

*bawn-why*(1)
	Give the verdict on a read, a write, a connection or a request, without
	running anything.

*bawn-check*(1)
	Lint settings, and find the secrets that a policy leaves readable.

*bawn-doctor*(1)
	Check that this machine can run the sandbox, and give the fix if not.

*bawn-verify*(1)
	Prove from inside that a policy holds, or judge the current environment.

*bawn-init*(1)
	Propose settings for a project.

*bawn-trust*(1)
	Accept a project's own settings file.

*bawn-approve*(1)
	Answer the questions of *bawn run --ask*.

*bawn-stage*(1)
	Review, apply or discard the changes of a staged run.

*bawn-proxy*(1)
	Run the network gateway alone, as an HTTP and SOCKS proxy.

*bawn-firewall*(1)
	Confine a whole container's network to the allowed hosts.

*bawn-export*(1)
	Write the policy out for a dev container, a cluster, Claude Code or srt.

# OPTIONS

*-h*, *--help*
	List the commands.

*-V*, *--version*
	Print the version.

# FILES

Settings are read in this order. Later ones take precedence.

_~/.config/bawn/settings.json_
	The user's settings.

_.bawn.json_ in the workspace
	The project's settings. They can only narrow the policy until *bawn trust*
	has recorded them.

_/etc/bawn/managed.json_, _/etc/bawn/managed.d/_
	The organisation's settings, which also outrank the command line.

# ENVIRONMENT

*NO_COLOR*
	If it is set and not empty, bawn prints no colour.

# EXIT STATUS

*bawn run* exits with the status of the command, or 128+_N_ if signal _N_ ended
it. These are its own:

*124*
	The time limit was reached.

*125*
	bawn itself failed, or refused to run.

*126*
	The command cannot be executed.

*127*
	The command was not found.

A subcommand that gives a verdict exits with 0 for allowed and 1 for denied.

# EXAMPLES

Build a project with no network:

	bawn run -- make

Let a command reach one host:

	bawn run --allow-host example.com -- curl https://example.com

Ask why a file cannot be written:

	bawn why write .git/hooks/pre-commit

# SECURITY

An allowed host can receive whatever the command can read. A writable project
can be damaged. An agent's prompts still go to its model.

# SEE ALSO

*bawn-settings*(5),
*bawn-shell*(1), *landlock*(7), *seccomp_unotify*(2), *user_namespaces*(7)
