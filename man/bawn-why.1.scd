bawn-why(1)

# NAME

bawn-why - say whether something is allowed, and by which rule

# SYNOPSIS

*bawn why* [_OPTION_...] *read* _PATH_++
*bawn why* [_OPTION_...] *write* _PATH_++
*bawn why* [_OPTION_...] *connect* _HOST_[:_PORT_]++
*bawn why* [_OPTION_...] *request* _METHOD_ _URL_

# DESCRIPTION

Gives the verdict that *bawn run* would give with the same options: the reason,
the rule with its key and file, and the flags that would allow it. It runs
nothing and changes nothing. Inside a sandbox, with no policy option, it answers
for that sandbox.

*read* _PATH_
	Whether the path is hidden. Symbolic links are followed.

*write* _PATH_
	Whether the file can be opened for writing, or the directory changed. A
	missing path that ends in a slash asks about making a directory. A file that
	is judged by its content, such as _.git/config_, counts as denied.

*connect* _HOST_[:_PORT_]
	Whether the host can be reached; the port is 443 unless given. The name is
	not resolved, so a run can still refuse its address. *localhost* asks about a
	port of the host. An operand that starts with */*, *./* or *@* asks about a
	Unix socket of the host. A URL stands for its host and port.

*request* _METHOD_ _URL_
	Whether the host and the request rules allow the request.

# OPTIONS

*--json*
	Print the event that a run would record, with the boolean *allowed*.

*-h*, *--help*
	Print a summary of the options.

The policy options are those of *bawn-run*(1).

# EXIT STATUS

0 if it is allowed, 1 if it is denied or needs approval, 125 if the question or
the policy cannot be read.

# EXAMPLES

```
bawn why write .git/hooks/pre-commit
bawn why --allow-host '*.example.com' connect api.example.com:22
```

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-policy*(1)
