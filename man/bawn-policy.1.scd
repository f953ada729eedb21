bawn-policy(1)

# NAME

bawn-policy - show the rules that apply, and where they come from

# SYNOPSIS

*bawn policy* [_OPTION_...]

# DESCRIPTION

Loads the policy as *bawn run* would with the same options, and prints the
workspace, the files that were read, each rule with its key and file, the names
of the variables that would be removed, and notes on settings without effect. It
changes nothing.

It never prints the value of a variable that a file or a flag sets, the login of
a proxy, or the command that fetches a secret.

# OPTIONS

*--all*
	Also list the defaults for variables, protected paths and absent credential
	stores.

*--json*
	Print an object with *version* (1), *workspace*, *files*, *rules*,
	*removedVariables*, *warnings* and *notes*. It has every rule in force, each
	with *key*, *value*, *layer*, *file* and *origin*; a path also has *real* and
	*glob*, a quantity *number* (bytes, milliseconds or thousandths), and an
	object *detail*.

*-h*, *--help*
	Print a summary of the options.

The policy options are in *bawn-settings*(5).

# EXIT STATUS

0, or 125 if the policy cannot be loaded.

# EXAMPLES

```
bawn policy --from claude
bawn policy --json | jq '.rules[] | select(.layer != "default")'
```

# SEE ALSO

*bawn*(1), *bawn-why*(1), *bawn-settings*(5)
