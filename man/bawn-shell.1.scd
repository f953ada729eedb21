bawn-shell(1)

# NAME

bawn-shell - sandbox the commands of Claude Code

# SYNOPSIS

CLAUDE_CODE_SHELL_PREFIX=*bawn-shell* claude

*bawn-shell* _STRING_

# DESCRIPTION

*bawn-shell* runs the shell command line _STRING_ as *bawn run --from claude*
would. Claude Code passes it Bash commands, shell hooks and stdio MCP servers,
but not its file tools.

The commands of one Claude Code process share a sandbox, with its /tmp, loopback
and background jobs. The workspace is that of the directory in which Claude Code
started, whatever the current directory is.

A line runs outside the sandbox only if it consists of literal words joined by
&&, ||, | or ;, every part matches *excludedCommands* in trusted settings, and no
program in it is a file that the sandbox can write.

Inside a sandbox of bawn's, *bawn-shell* runs _STRING_ directly.

# OPTIONS

*-h*, *--help*
	Print a summary.

# ENVIRONMENT

*BAWN_SHELL_IDLE*
	How long the sandbox lasts with no command in it, such as 0, 30s or 2h. The
	default is 15m.

*CLAUDE_PID*, *CLAUDE_CODE_SESSION_ID*
	Identify the session. Without either, the parent process does.

*CLAUDE_PROJECT_DIR*
	Where the session started. Without it, that is the directory of Claude Code
	at its first command. A path through a symbolic link is refused.

*CLAUDE_ENV_FILE*
	Replaced by a file that later commands source inside the sandbox.

# FILES

_~/.local/state/bawn/shells_
	The directory of each session. A record is removed after 30 days without use.

# EXIT STATUS

As for *bawn-run*(1). With 125, the settings or the sandbox failed and nothing ran.

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-settings*(5), *bawn-trust*(1)
