bawn-gc(1)

# NAME

bawn-gc - show and free what bawn keeps

# SYNOPSIS

*bawn gc* [*--dry-run*] [*--force*]

# DESCRIPTION

Shows the size of the workspaces' homes, agents' state, earlier versions, stages
and event files. Removes those of workspaces that no longer exist, and earlier
versions that are past their bounds. A workspace on a disk under _/mnt_ or _/media_
that may only be unmounted is left. So is one that may only have been moved: it
had a run in the last 14 days, or has a stage.

# OPTIONS

*--dry-run*
	Remove nothing.

*--force*
	Also remove what belongs to workspaces that may only have been moved.

# EXIT STATUS

0, or 125 if something could not be removed.

# SEE ALSO

*bawn*(1), *bawn-undo*(1)
