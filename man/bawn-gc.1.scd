bawn-gc(1)

# NAME

bawn-gc - show and free what bawn keeps

# SYNOPSIS

*bawn gc* [*--dry-run*]

# DESCRIPTION

Shows the size of the workspaces' homes, agents' state, earlier versions, stages
and event files. Removes those of workspaces that no longer exist, and earlier
versions that are past their bounds. A workspace on a disk under _/mnt_ or _/media_
that may only be unmounted is left.

# OPTIONS

*--dry-run*
	Remove nothing.

# EXIT STATUS

0, or 125 if something could not be removed.

# SEE ALSO

*bawn*(1), *bawn-undo*(1)
