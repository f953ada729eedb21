bawn-firewall(1)

# NAME

bawn-firewall - confine a whole container's network to the allowed hosts

# SYNOPSIS

*bawn firewall* [_OPTION_...]

*bawn firewall --status* [*--wait*] [*--json*]

*bawn firewall --remove*

# DESCRIPTION

Run as root in a container that has CAP_NET_ADMIN, it closes the network for
IPv4 and IPv6, loads the policy, starts an unprivileged gateway that stays
behind, checks the result, and only then returns 0. Every program in the
container then reaches the allowed hosts, by name, and nothing else.
Connections that were open before are cut.

After any error, and if the gateway dies, the network stays closed. A second
start replaces the first. It needs *nft*(8), and changes only the table
_inet bawn\_firewall_.

It enforces host rules, request rules, secrets and *--publish*, and names the
other settings that it was given. It does not confine root, who can remove it.

# OPTIONS

The options that choose a policy and add rules are those of *bawn-run*(1).

*--status*
	Repeat the self-check and print _on_, _closed_ (no gateway runs), _faulty_ or
	_off_. Any user may. No packet leaves the container.

*--wait*
	With *--status*, give the firewall a minute to come on.

*--json*
	With *--status*, print an object with _state_, _detail_, _pid_ and _log_.

*--remove*
	End the gateway and take the rules away.

*--force*
	Also act in the machine's own network namespace. This cuts off every program
	there, and ssh sessions.

*--gateway-id* _ID_
	The user and group ID of the gateway. No account, group, subordinate range or
	process may have it. The default is the first such ID from 65100.

# FILES

_/run/bawn-firewall/log_
	Refusals and failed connections, each with its reason. It starts over at
	4 MiB; *--events* keeps a full record.

_/run/bawn-firewall/env.sh_
	Where TLS is terminated, the variables that make programs trust the gateway,
	and the stand-ins for secrets.

# EXIT STATUS

0 on success, 1 if *--status* finds the firewall anything but on, and 125 after
an error.

# SEE ALSO

*bawn*(1), *bawn-export*(1), *bawn-settings*(5)
