bawn-status(1)

# NAME

bawn-status - show your running sandboxes

# SYNOPSIS

*bawn status* [*--json*] [*--follow*]

# DESCRIPTION

Lists each sandbox with what it has refused so far, and the *bawn allow* line for that.

# OPTIONS

*--json*
	Print JSON.

*--follow*
	Go on to show each start, refusal and end.

# EXIT STATUS

0, or 125 after an error.

# SEE ALSO

*bawn*(1), *bawn-allow*(1), *bawn-log*(1)
