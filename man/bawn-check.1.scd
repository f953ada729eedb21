bawn-check(1)

# NAME

bawn-check - lint settings, and find readable secrets

# SYNOPSIS

*bawn check* [_OPTION_...] [_FILE_...]

# DESCRIPTION

Lints settings of bawn, sandbox-runtime, Claude Code and Codex, and
_devcontainer.json_. Each file is judged by itself, as its own tool reads it.

With no file it lints the policy that applies, and lists the files in the workspace
that look like secrets and are readable. It prints paths and rules, never values.

# OPTIONS

*--json*
	Print *ok* and *results*.

*--sarif*
	Print SARIF 2.1.0, with paths relative to the current directory.

*--claude-version* _VERSION_
	Find the keys that this version of Claude Code does not know.

*--format* *bawn*|*srt*|*claude*|*codex*|*devcontainer*
	Say what the files are. By default their names and keys tell.

*--scope* *user*|*repository*|*flag*|*managed*
	Say where the files will be put. By default their paths tell.

With no file, the policy options of *bawn-run*(1) apply.

# FINDINGS

Each has a reason, a fix, and one of these ids, which do not change.

*invalid-settings*
	The file cannot be loaded.

*sandbox-off*
	Claude Code's sandbox is not enabled.

*sandbox-optional*
	Claude Code runs without its sandbox if that cannot start.

*open-network*
	Every host is allowed, or a dev container starts no firewall.

*open-filesystem*
	The whole home directory is writable.

*upload-host*
	An allowed host takes uploads from anyone, and no request rule prevents them.

*engine-socket*
	A container engine's socket, or every socket, is allowed or mounted.

*write-path*
	A directory on PATH is writable.

*write-startup-file*
	A start-up file of a shell, git, ssh or the login session is writable.

*write-agent-config*
	Settings of an agent or an editor are writable.

*credentials-readable*
	A credential store is reopened, or is not hidden from a tool that hides none
	by default.

*credentials-mounted*
	A dev container gets a credential store, the ssh agent or a secret variable.

*escape-hatch*
	The model can have a command run unsandboxed.

*excluded-command*
	A command is excluded from the sandbox.

*mask-without-tls*
	A secret is masked without TLS termination, or injected into plain HTTP.

*half-aws-pair*
	Only one of an AWS key id and its secret key is masked.

*weaker-nesting*
	A weaker mode for nested sandboxes is on.

*privileged-container*
	A dev container is privileged, unconfined, shares a namespace with the host,
	or adds a capability. A firewall may have NET\_ADMIN.

*container-root*
	A dev container's user is root.

*host-command*
	A dev container runs a command on the host.

*ignored-key*
	The file's own tool ignores a key in this scope, or a glob in a write deny.

*newer-key*
	A key is newer than the given version of Claude Code.

*readable-secret*
	A file in the workspace looks like a secret, and is readable.

*scan-incomplete*
	The workspace is too large or too deep to scan.

# EXIT STATUS

0 without findings, 1 with any, 125 if a file cannot be opened or the policy that
applies cannot be loaded.

# SEE ALSO

*bawn*(1), *bawn-policy*(1), *bawn-verify*(1), *bawn-init*(1)
