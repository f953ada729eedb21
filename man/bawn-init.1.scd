bawn-init(1)

# NAME

bawn-init - propose settings for a project

# SYNOPSIS

*bawn init* [*--print*] [*--force*] [*--workspace* _DIR_]

# DESCRIPTION

Writes commented settings to _.bawn.json_ in the workspace. They hide the files
that look like secrets, and allow the package hosts that the user's own npm, pip,
cargo and Go configuration names, for those tools that the project uses. Only the
host and the port of a URL are copied. Where none is configured, the tool's
usual registry is proposed.

The rules that allow something count after *bawn trust*.

# OPTIONS

*--print*
	Print the settings and write nothing.

*--force*
	Replace an existing file.

*--workspace* _DIR_
	Use this directory as the workspace.

# EXIT STATUS

0, or 125 if there is no workspace, or the file exists or cannot be written.

# SEE ALSO

*bawn*(1), *bawn-trust*(1), *bawn-check*(1), *bawn-settings*(5)
