bawn-undo(1)

# NAME

bawn-undo - take back what a run changed

# SYNOPSIS

*bawn undo* [*--yes*] [*--list*] [*--diff*] [*--run* _RUN_] [*--from-start*] [_PATH_...]

# DESCRIPTION

Shows what the last run changed in this workspace, or at these paths, asks, and
restores it: content, modes, links and times. What the run made is removed. A path
that has changed since is left and named. Dependency and cache folders are not
restored. An undo is a run too, so a second one takes the first back.

Versions are kept for 14 days, and up to 5 GiB in all.

# OPTIONS

*--yes*
	Do not ask.

*--list*
	List the runs that can be undone.

*--diff*
	Show what would change as a patch, and change nothing.

*--run* _RUN_
	Undo this run, and not the last.

*--from-start*
	Pass over what others changed between two of the run's changes.

*--workspace* _DIR_
	Use this directory as the workspace.

# EXIT STATUS

0; 1 if a path was left or the answer was no; 125 after an error.

# SEE ALSO

*bawn*(1), *bawn-log*(1), *bawn-gc*(1)
