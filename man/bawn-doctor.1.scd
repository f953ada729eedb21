bawn-doctor(1)

# NAME

bawn-doctor - check that this machine can run the sandbox

# SYNOPSIS

*bawn doctor* [*--for* _PURPOSE_] [*--json*] [_OPTION_...]

# DESCRIPTION

Tries user namespaces, Landlock, seccomp user notification, overlay mounts and
cgroups, by the steps that a run takes. It lists the settings files that it finds
and the boundaries that can run, and recognises WSL, containers and AppArmor's
restriction of user namespaces. Each fix is the one that a failed run gives.

A lack is a problem if the policy needs the thing, and otherwise a warning.

It writes no file and uses no network. The cgroup of the trial is removed at once.

# OPTIONS

*--for* *everyday*|*unattended*|*untrusted*|*team*
	Recommend a boundary, with its command and its residual risk. It is a problem
	if no suitable one can run.

*--json*
	Print *ok*, *results*, *boundaries* and any *recommendation*.

The policy options are those of *bawn-run*(1).

# EXIT STATUS

0 without a problem, 1 with one, 125 for a mistake in the command line.

# SEE ALSO

*bawn*(1), *bawn-verify*(1), *bawn-check*(1)
