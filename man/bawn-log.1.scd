bawn-log(1)

# NAME

bawn-log - show what a run was refused and what it changed

# SYNOPSIS

*bawn log* [*--json*] [_RUN_]

# DESCRIPTION

Shows the last run in this workspace, or _RUN_.

# OPTIONS

*--json*
	Print JSON.

*--workspace* _DIR_
	Use this directory as the workspace.

# EXIT STATUS

0, or 125 if the log has no such run.

# SEE ALSO

*bawn*(1), *bawn-status*(1), *bawn-undo*(1)
