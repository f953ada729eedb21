bawn-approve(1)

# NAME

bawn-approve - answer the questions of bawn run --ask

# SYNOPSIS

*bawn approve*++
*bawn approve* *--list* [*--json*]++
*bawn approve* _ID_ *once*|*run*|*always*|*no*

# DESCRIPTION

Under *bawn run --ask*, a connection to a host that no rule lists waits for an
answer. The command owns its terminal, so run *bawn approve* in another. With no
arguments it shows the questions of all your runs, one at a time, until its input
ends. The first letter of an answer is enough, and an empty line is no.

*once*
	Allow this connection.

*run*
	Allow this host and port until the run ends.

*always*
	The same, and add them to *network.allowedDomains* in
	~/.config/bawn/settings.json. The rest of that file stays as it is.

*no*
	Refuse the connections that wait for this host and port.

It must run as the user of the run, in the same network namespace. It finds no
question from inside a sandbox.

# OPTIONS

*--list*
	Print the questions that wait, each with its _ID_, and end.

*--json*
	The same as an array of objects with *id*, *host*, *port*, *command*,
	*workspace* and, for a request rule, *request*.

# EXIT STATUS

0, or 125 if an answer was not taken.

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-settings*(5)
