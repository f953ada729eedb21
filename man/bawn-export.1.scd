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
Claude Code's own hosts are added to those that the policy allows. The command
*claude* runs under *bawn run*, unless a port is published.

*--base-image* _IMAGE_
	The image to build on. It needs apt, npm and a C library no older than the one
	that bawn was built with. The default is node:22-trixie.

*--claude-version* _VERSION_
	The release of Claude Code, as three numbers.

*--bawn-image* _IMAGE_
	Take bawn from an image that was built from its Containerfile. Without this,
	the programs of this installation are copied to _.devcontainer/bawn/_.

# KUBERNETES

*bawn export kubernetes* *--image* _IMAGE_ [_OPTION_...] [*--*] _COMMAND_ [_ARG_...]
writes _bawn-kubernetes/_ in the workspace: a Job at the restricted
Pod Security level, a *bawn-proxy*(1) that alone holds the secrets, and
NetworkPolicies that leave the Job no other exit and no DNS. An init container
fails the Job unless it can prove that. The export prints the commands that
create the Secrets.

_IMAGE_ needs _/bin/sh_ and the command. *--memory*, *--cpus*, *--timeout*,
*--tmp-size*, *--read-only*, *--env* and a numeric *--user* apply to the pod.
The command runs under *bawn run*, which holds the rules for single paths, unless
*--runtime-class* or *--allow-weaker guard* is given.

*--name* _NAME_
	The name of the Job, and the prefix of the other objects. The default is agent.

*--namespace* _NAME_
	The default is bawn. The export sets its Pod Security level and denies all of
	its traffic, so it must be one for agents alone.

*--bawn-image* _IMAGE_
	An image built from bawn's Containerfile. The default is
	localhost/bawn:_VERSION_.

*--runtime-class* _NAME_
	The RuntimeClass of the agent's pod, for gVisor or Kata. A policy whose
	boundary is gvisor or vm needs it.

*--claim* _NAME_
	A PersistentVolumeClaim to mount at _/workspace_, which is otherwise empty.

*--disk* _SIZE_
	The most that the home directory may hold, and a workspace without a claim.
	The default is 10G.

*--replicas* _N_
	How many proxies run. More than one needs your own CA in
	*network.tlsTerminate*.

*--monitoring-namespace* _NAME_
	Whose pods may read the proxy's metrics. The default is monitoring.

*--probe* _ADDRESS_:_PORT_
	Another TCP target that the init container must fail to reach. Repeatable.

# CLAUDE-MANAGED

*bawn export claude-managed* writes _managed-settings.json_ in the workspace, for
machines where bawn cannot run. Installed in _/etc/claude-code/_, it requires
Claude Code's own sandbox, closes its escape hatch, locks the allowed hosts and
read paths, and hides the credential stores that bawn hides. Denied paths also
become permission rules, which bind the file tools.

It binds every project on the machine, and a path in the workspace becomes one
beneath the directory that Claude Code is started in. Claude Code's sandbox
covers shell commands, but not hooks or MCP servers. It has no request rules,
address ranges, limits or stage, and skips globs in write rules. A masked file is
hidden instead. A user's own settings can still add writable paths and excluded
commands.

# SRT

*bawn export srt* writes _srt-settings.json_ in the workspace, for
sandbox-runtime, which also runs on macOS. It has the policy's file, host and
request rules and its secrets, and hides the credential stores and the secret
files that bawn hides now. srt leaves the rest of the home readable.

# EXIT STATUS

0 if the files were written, even if some rules are not enforced, and 125 after
an error.

# SEE ALSO

*bawn*(1), *bawn-firewall*(1), *bawn-proxy*(1), *bawn-settings*(5)
