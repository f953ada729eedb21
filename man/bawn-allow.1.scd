bawn-allow(1)

# NAME

bawn-allow - widen this workspace's running sandboxes

# SYNOPSIS

*bawn allow* [*--always*] *read*|*write* _PATH_++
*bawn allow* [*--always*] *connect*|*ssh* _HOST_[:_PORT_]++
*bawn allow* [*--always*] *host-port* _PORT_++
*bawn allow* [*--always*] *publish* [_HOST_PORT_:]_PORT_++
*bawn allow* [*--always*] *sign-commits*

# DESCRIPTION

Adds one rule to each sandbox that runs in this workspace, with no restart. Denies
and managed locks hold. It does not work inside a sandbox.

# OPTIONS

*--always*
	Also keep the rule for this workspace's later runs. bawn prints the file that
	holds it.

*--workspace* _DIR_
	Use this directory as the workspace.

# EXIT STATUS

0, or 125 if a sandbox did not take the rule, or none runs and *--always* is absent.

# SEE ALSO

*bawn*(1), *bawn-status*(1), *bawn-settings*(5)
