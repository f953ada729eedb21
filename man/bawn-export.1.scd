bawn-export(1)

# NAME

bawn-export - write the policy out for another system

# SYNOPSIS

*bawn export* _KIND_ [_OPTION_...]

# DESCRIPTION

Loads the policy as *bawn-run*(1) would, and writes the files that make another
system enforce it. Each rule that the target does not enforce is named on
standard error, with the reason.

The files hold no secret's value, no variable that looks like a secret and no
proxy's password. Paths in the workspace and in the home directory are relative.

# OPTIONS

The options that choose a policy and add rules are those of *bawn-run*(1).

*--output* _DIR_
	Write the files in _DIR_, or print them if it is *-*.

*--force*
	Replace files that exist. Without it, nothing is written if any of them does.
	A symbolic link is replaced, never followed.

# DEVCONTAINER

*bawn export devcontainer* writes _.devcontainer/_ in the workspace: Claude Code
at a pinned version, run by a user without sudo, behind *bawn-firewall*(1). The
sign-in is kept in a volume, and of the host only the workspace is mounted.
Claude Code's own hosts are added to those that the policy allows.

*--base-image* _IMAGE_
	The image to build on. It needs apt, npm and a C library no older than the one
	that bawn was built with. The default is node:22-trixie.

*--claude-version* _VERSION_
	The release of Claude Code, as three numbers.

*--bawn-image* _IMAGE_
	Take bawn from an image that was built from its Containerfile. Without this,
	the two programs of this installation are copied to _.devcontainer/bawn/_.

# EXIT STATUS

0 if the files were written, even if some rules are not enforced, and 125 after
an error.

# SEE ALSO

*bawn*(1), *bawn-firewall*(1), *bawn-proxy*(1), *bawn-settings*(5)
