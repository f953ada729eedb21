bawn-verify(1)

# NAME

bawn-verify - prove that the sandbox holds

# SYNOPSIS

*bawn verify* [_OPTION_...]++
*bawn verify --here* [_OPTION_...] [_HOST_[:_PORT_]...]

# DESCRIPTION

Starts the policy with a static probe inside. For writes, reads, the network,
Unix sockets and variables, the probe tries one thing that must work and one that
must fail, on canary files and servers that verify makes and then removes. It also
tries the files and variables that the policy hides. It contacts nothing else, and
prints no content and no value.

With *--here* it starts nothing, and judges the container, virtual machine or job
that it runs in: what is writable outside the workspace, readable credential
stores, secret-looking variables, privileges, routes out, and the socket of a
container engine. What the policy allows by name, as with *--allow-write*,
*--allow-read* or *--pass-env*, is accepted.

Each _HOST_ is reported as allowed or blocked. The port is 443 unless given. verify
connects directly, not through a proxy, and sends nothing.

# OPTIONS

*--here*
	Judge the current environment.

*--expect-allowed* _HOST_[:_PORT_]
	It is a problem if this host is blocked. Repeatable.

*--expect-blocked* _HOST_[:_PORT_]
	It is a problem if this host is reached. If all such hosts are blocked, a
	route out is only a warning. Repeatable.

*--online*
	Expect the single hosts that the *--profile* allows to be reached.

*--json*
	Print *ok* and *results*.

The policy options are those of *bawn-run*(1).

# EXIT STATUS

0 without a problem, 1 with one, 125 if the sandbox or the trials cannot start.

# EXAMPLES

```
bawn verify --boundary container
bawn verify --here --profile claude --online --expect-blocked example.com
```

# SEE ALSO

*bawn*(1), *bawn-doctor*(1), *bawn-check*(1)
