bawn-proxy(1)

# NAME

bawn-proxy - serve the network rules and secrets as a standalone proxy

# SYNOPSIS

*bawn proxy* [_OPTION_...]

# DESCRIPTION

Runs bawn's gateway without a sandbox, as an HTTP and SOCKS5 proxy. Host rules,
request rules, secrets and the event record work as in *bawn-run*(1). It is a
boundary only for clients that have no other way out.

Whoever can use the proxy can use its secrets. Without a token, a loopback port
serves only the proxy's own user and root.

# OPTIONS

The options that choose a policy and add rules are those of *bawn-run*(1).

*--listen* _ADDRESS_
	_PORT_ of 127.0.0.1, _IP_:_PORT_, a path that has a slash, or unix:_PATH_.
	Repeatable. The default is 127.0.0.1:3128, and port 0 picks a free one. An
	address that is not loopback needs a token.

*--socket-mode* _MODE_
	The mode of Unix sockets, in octal. The default is 600.

*--token-file* _FILE_
	Every client must give the file's content, 16 to 255 visible characters, as
	its proxy password or as a bearer token. It travels in clear text.

*--any-user*
	Serve every user of this machine on loopback ports, without a token.

*--client-dir* _DIR_
	Write what clients need: _env_ and _env.sh_ with the stand-ins and the trust
	variables, _ca.pem_, _bundle.pem_, _truststore.jks_, and masked files under
	_files/_. All but the masked files can also be fetched from a listener, as in
	*GET /ca.pem*.

*--client-path* _DIR_
	Where clients will have those files. The default is the directory of
	*--client-dir*, else _/run/bawn_.

*--status* _ADDRESS_
	Serve _/healthz_ and _/metrics_ there, without a token.

# ENVIRONMENT

*BAWN_PROXY_TOKEN*
	The token, unless *--token-file* is given.

*HTTP_PROXY*, *HTTPS_PROXY*, *ALL_PROXY*, *NO_PROXY*
	An upstream proxy, unless the settings name one. Lower case works too.

# SIGNALS

*SIGHUP*
	Read the settings again and reopen the event file. On any error the old
	policy stays. A new secret or another CA needs a restart.

*SIGTERM*, *SIGINT*
	Stop.

# EXIT STATUS

0 after a signal to stop; 125 if it cannot start or its gateway dies.

# EXAMPLES

Let a client use a token that it never holds:

```
bawn proxy --secret GH_TOKEN=api.github.com --client-dir share &
```

Then, as the client:

```
. share/env.sh
HTTPS_PROXY=http://127.0.0.1:3128 gh pr list
```

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-why*(1)
