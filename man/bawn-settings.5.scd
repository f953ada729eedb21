bawn-settings(5)

# NAME

bawn-settings - the settings files and policy options of bawn

# DESCRIPTION

A settings file is one JSON object, in which no key is required. Comments,
trailing commas, keys that start with an underscore, a byte-order mark and UTF-16
are accepted. A key written below as *a.b* is the key *b* in the object *a*. A
file that cannot be read, has an unknown or repeated key, is over 4 MiB, holds
over about 400,000 values or is nested over 64 levels deep stops the command with
status 125.

The layers, lowest first, are the defaults, *--profile*, the user's file, the
workspace's file, *--from*, *--settings*, flags, and managed settings. Lists
merge. Of any other key, the highest layer's value wins. A project's file can
loosen the policy only after *bawn-trust*(1), or when passed to *--settings*.

# SOURCES

*--settings* _FILE_
	Read a file of bawn, sandbox-runtime, Claude Code or Codex. The format is
	detected.

*--from* *claude*|*codex*[:_PROFILE_]
	Read the settings that this agent would read here.

*--profile* _NAME_
	Read _NAME.json_ from _~/.config/bawn/profiles_, or else from bawn's
	_share/bawn/profiles_.

*--workspace* _DIR_
	Use this directory as the workspace. The default is the enclosing git work
	tree, or else the current directory, but never the home directory or above.

# VALUES

A path is absolute, or starts with *~* or, in a file, with a variable such as
*$HOME*. Any other starts at the workspace in a file, and at the current
directory in a flag. A rule covers all that is beneath its path. A glob has
*\**, *?*, *[set]*, *{a,b}*, and *\*\** for any number of directories. In a file,
{"path": "...", "literal": true} is never a glob.

A size is bytes, or has a unit such as *512M* or *2GiB*; all are powers of 1024.
A duration is seconds, or has units such as *500ms*, *15m* or *1h30m*.

An option takes its value as the next word or after *=*. An option for a list can
be repeated. A switch also takes *=false*, which undoes a lower layer's.

# KEYS AND FLAGS

## Files

*filesystem.allowWrite* (list), *--allow-write* _PATH_
	Paths and globs that can be written. In a file given to --settings, the list
	replaces the grant of the workspace.

*filesystem.denyWrite* (list), *--deny-write* _PATH_
	Paths and globs that cannot be written, whatever allows them.

*filesystem.allowRead* (list), *--allow-read* _PATH_
	Hidden paths, or paths within them, to make readable. A deny from a higher
	layer still holds.

*filesystem.denyRead* (list), *--deny-read* _PATH_
	Paths and globs to hide.

*filesystem.unprotect* (list), *--unprotect* _PATH_
	Protected names that can be written after all.

*filesystem.allowDevices* (list), *--allow-device* _PATH_
	Devices of the host to provide inside.

*filesystem.readOnly*, *--read-only*
	Drops the grant of the workspace.

*noUndo*, *--no-undo*
	Keeps no earlier versions for *bawn-undo*(1).

*filesystem.allowGitConfig*
	Lets git's config files take any change.

*filesystem.protect* (list)
	More paths that cannot be created or changed inside any grant.

*filesystem.report* (list)
	More paths that the summary lists as able to run outside later.

## Network

*network.allowedDomains* (list), *--allow-host* _HOST[:PORT]_
	Names, \*.names, addresses and ranges that can be reached, each with an
	optional port. A bare \* needs allowWeaker network.

*network.deniedDomains* (list), *--deny-host* _HOST[:PORT]_
	Hosts that cannot be reached, whatever allows them.

*network.deniedResolvedAddresses* (list)
	Addresses and ranges that an allowed name may not resolve to.

*network.allowHostPorts* (list), *--allow-host-port* _PORT_
	Ports of the host's loopback that can be reached from inside.

*network.publishPorts* (list), *--publish* [_HOST_PORT_:]_PORT_
	Ports inside that can be reached on the host's loopback.

*network.ssh* (list), *--ssh* _HOST[:PORT]_
	Hosts, or aliases of your ssh settings, that are allowed and where your ssh
	agent signs in.

*network.allowUnixSockets* (list), *--allow-socket* _PATH_
	Unix sockets of the host that can be connected to: a path, a glob, or @NAME
	for an abstract one.

*network.allowAllUnixSockets*
	Allows every Unix socket of the host.

*network.ask*, *--ask*
	Asks about a host that no rule lists, instead of refusing it.

*network.strictAllowlist*
	Never asks.

*network.parentProxy*
	An upstream proxy: http, https and noProxy. A settings file that holds its
	password is hidden.

*network.mitmProxy*
	Sends the hosts in domains through the proxy at socketPath.

*network.httpProxyPort*
	The loopback port of an HTTP proxy of your own.

*network.socksProxyPort*
	The loopback port of a SOCKS proxy of your own.

## Requests

*network.inspect*, *--inspect*
	Terminates TLS for every host, to read the requests within. It is on by default,
	except under the name *srt*.

*network.tlsTerminate*
	How TLS is terminated: caCertPath with caKeyPath, extraCaCertPaths,
	clientCertificates (hosts, certPath, keyPath), maxTunnels and
	handshakeTimeoutMs.

*network.tlsTerminate.excludeDomains* (list), *--no-inspect*
	Hosts whose TLS is left alone, for a client that pins its server's certificate.
	They get no secret. Only managed entries count where managed settings set
	*network.inspect* or *network.tlsTerminate*, or lock domains or credentials.

*network.refuseOpaqueTunnels*
	Refuses connections whose requests cannot be read.

*network.stripResponseHeaders* (list)
	Names of headers to remove from responses.

*network.ambiguousRequestTarget*
	What to do with a request target that can be read in two ways: refuse,
	asSpelled or normalize.

*network.allowRead* (list)
	Request rules that allow reading.

*network.allowWrite* (list)
	Request rules that allow any request.

*network.askRead* (list)
	Request rules that need approval for any request.

*network.askWrite* (list)
	Request rules that need approval for writing.

*network.denyRead* (list)
	Request rules that refuse any request.

*network.denyWrite* (list)
	Request rules that refuse writing.

## Secrets

*credentials.envVars* (list), *--secret* _NAME=HOST[,HOST]_
	Variables to mask or deny: name, mode, injectHosts, injectBody, extract,
	onExtractNoMatch, decode, maskClaims and source (command or file, and ttl).
	The flag masks a variable for the given hosts and allows them.

*credentials.files* (list)
	Files to mask or deny: path, maskDuplicates, and the fields of a variable
	but name and source. A glob or a directory is hidden instead of masked.

*credentials.awsPairs* (list)
	Masked variables that sign together: accessKeyIdVar, secretAccessKeyVar and
	sessionTokenVar.

*credentials.sigv4*
	For streaming, presigned and sigv4a requests, which cannot be signed again:
	deny or passthrough.

*credentials.signCommits*, *--sign-commits*
	Lets your ssh or gpg agent sign for git, and nothing else.

*credentials.allowPlaintextInject*
	Injects secrets over plain HTTP too.

## Environment

*environment.pass* (list), *--pass-env* _NAME_
	Variables to keep although a rule removes them. A name may hold \* and ?.

*environment.deny* (list), *--deny-env* _NAME_
	Variables to remove. A name may hold \* and ?, and then ignores case.

*environment.set*, *--env* _NAME=VALUE_
	Variables to set: an object, or a list of NAME=VALUE.

## Reports

*events*, *--events* _FILE_
	A file for the record of events, as JSON Lines. The value auto is a new file
	under the state directory.

*quiet*, *--quiet*
	Prints no closing summary.

*ignoreViolations*
	Maps a part of the command, or \*, to parts of the lines that the summary
	leaves out.

## Unattended runs

*stage*, *--stage*
	Keeps changes to the workspace apart, for review.

*ephemeral*, *--ephemeral*
	Throws changes to the workspace away.

*limits.memory*, *--memory* _SIZE_
	The most memory, as a size.

*limits.cpus*, *--cpus* _NUMBER_
	The most processors' worth of time, such as 1.5.

*limits.pids*, *--pids* _NUMBER_
	The most processes and threads.

*limits.timeout*, *--timeout* _DURATION_
	The duration after which the command is ended.

*limits.tmpSize*, *--tmp-size* _SIZE_
	The size of the private /tmp.

Each limit also takes *none*, which lifts the one that a lower layer set.

*user*, *--user* _USER_
	The user that root runs the command as.

## The boundary

*boundary*, *--boundary* _NAME_
	landlock, native, container, gvisor or vm. The default is native, or landlock
	where namespaces cannot be had.

*image*, *--image* _IMAGE_
	The image for a container.

*kernel*, *--kernel* _FILE_
	The kernel for a virtual machine.

*allowWeaker* (list), *--allow-weaker* _LOSS_
	Losses of protection that are accepted: guard (mounts only), network (every
	host) and filesystem (full access).

*allowNestedUserNamespaces*
	Lets the command make user namespaces.

*agents* (list)
	Gives an agent a state directory of its own for each workspace, with the
	user's settings and stand-ins for its secrets. docs/reference/profiles.md has
	the fields.

*excludedCommands* (list)
	Commands that an agent's shell wrapper runs outside the sandbox. bawn run
	never does.

## Managed settings only

A lock keeps the defaults and the managed entries of what it locks, and drops
the rest.

*filesystem.allowManagedWritePathsOnly*
	Locks filesystem.allowWrite, and refuses a workspace that holds the home
	directory.

*filesystem.allowManagedReadPathsOnly*
	Locks filesystem.allowRead and masks of files. Write grants of lower layers
	reopen nothing.

*filesystem.allowManagedUnprotectOnly*
	Locks filesystem.unprotect and filesystem.allowGitConfig.

*filesystem.allowManagedDevicesOnly*
	Locks filesystem.allowDevices.

*network.allowManagedDomainsOnly*
	Locks network.allowedDomains, the request rules that allow, asking,
	ambiguousRequestTarget and the proxy settings.

*network.allowManagedPortsOnly*
	Locks network.allowHostPorts and network.publishPorts. An allowed host then
	reaches the machine's loopback only if the managed settings list it.

*network.allowManagedSocketsOnly*
	Locks network.allowUnixSockets, network.allowAllUnixSockets, network.ssh and
	credentials.signCommits.

*credentials.allowManagedCredentialsOnly*
	Locks everything under credentials but denies, and network.tlsTerminate. A
	mask that is dropped becomes a deny.

*environment.allowManagedPassOnly*
	Locks environment.pass.

*allowManagedIgnoreViolationsOnly*
	Locks ignoreViolations.

*allowManagedNoUndoOnly*
	Locks noUndo.

*allowManagedWeakerOnly*
	Locks allowWeaker and allowNestedUserNamespaces.

*allowManagedExcludedCommandsOnly*
	Locks excludedCommands.

*minimumBoundary*
	The weakest boundary that can run, and the default. The order is landlock, native,
	container, gvisor, vm.

## Other keys of sandbox-runtime

*default*
	Only deny is valid.

*network.default*
	Only deny is valid.

*filesystem.default*
	With allow, everything is writable, which needs allowWeaker filesystem.
	Denies and protected names still hold.

*filesystem.disabled*
	The same as filesystem.default allow.

*git.safeDirectories*
	Directories that git inside treats as safe, with all beneath them. It grants
	no writing.

*network.deniedDomainReasons*
	Maps an entry of deniedDomains in the same file to the reason that a refusal
	gives.

These are checked, have no effect, and are listed by *bawn policy*:
*network.requireHostMatch*, *network.filterRequest*, *network.ruleCallbacks*,
*network.allowPlaintextHeaderSet*, *network.allowLocalBinding*,
*network.allowLocalPorts*, *network.allowMachLookup*, *allowPty*,
*allowAppleEvents*, *enableWeakerNetworkIsolation*, *windows*,
*enableWeakerNestedSandbox*, *mandatoryDenySearchDepth*, *bwrapPath*,
*socatPath*, *javaAgentJarPath*, *ripgrep*, *seccomp*.

# FILES

_~/.config/bawn/settings.json_
	The user's settings. *XDG\_CONFIG\_HOME* moves them.

_.bawn.json_
	The workspace's settings.

_/etc/bawn/managed.json_, _/etc/bawn/managed.d/\*.json_
	Managed settings. Root must own each file and its directory, and be their
	only writer.

_~/.local/state/bawn_
	Each workspace's own home and stage, the certificate authority, and the
	records of trust, of runs, of withheld files and of what git may check out.
	*XDG\_STATE\_HOME* moves them.

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-policy*(1), *bawn-trust*(1)
