bawn-trust(1)

# NAME

bawn-trust - accept a project's own settings

# SYNOPSIS

*bawn trust* [_OPTION_...] [_FILE_...]

# DESCRIPTION

A settings file in the workspace comes with the project, so only what narrows the
policy applies. *bawn trust* checks the file, records its path and the SHA-256 of
its content, and prints the rules that can widen. Those include limits, and
switches that it turns off, since they override your own settings. From then on
all of it applies. Any edit withdraws the trust, and a copy elsewhere has none.

Read the file first. It can open any path or host, and name a command that runs
outside the sandbox to fetch a secret.

With no _FILE_ it takes the workspace's _.bawn.json_. Name
_.claude/settings.json_, _.claude/settings.local.json_ or _.codex/config.toml_ to
trust those for *--from*.

# OPTIONS

*--check*
	Only say whether the file is trusted as it stands.

*--revoke*
	Withdraw the trust.

*--workspace* _DIR_
	Use this directory as the workspace.

*-h*, *--help*
	Print a summary of the options.

# EXIT STATUS

0; 1 if *--check* finds a file that is not trusted; 125 if a file cannot be loaded
or the record cannot be written.

# FILES

_~/.local/state/bawn/trust_
	One versioned record for each file. No sandbox can write there.

# SEE ALSO

*bawn*(1), *bawn-policy*(1), *bawn-settings*(5)
