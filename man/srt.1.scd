srt(1)

# NAME

srt - bawn, standing in for sandbox-runtime

# SYNOPSIS

*srt* [_OPTION_...] [--] _COMMAND_ [_ARG_...]++
*srt* [_OPTION_...] *-c* _STRING_++
*srt proxy* _OPTION_...

# DESCRIPTION

Under this name bawn takes the options, settings and defaults of sandbox-runtime
0.0.84 on Linux. With no settings the command can read everything, write no
directory of yours, and reach no host. Managed settings in /etc/bawn apply; bawn's
other settings files do not. docs/reference/srt.md lists the differences.

*srt proxy* runs only the proxy, and puts each request to a decider.
*srt proxy --help* lists its options.

# OPTIONS

Options end at _COMMAND_.

*-s*, *--settings* _FILE_
	Read _FILE_ in place of ~/.srt-settings.json.

*-c* _STRING_
	Run _STRING_ with bash.

*--control-fd* _N_
	Read whole settings from the inherited descriptor _N_, one JSON object a line.
	Their network rules replace those in force. An invalid line changes nothing,
	and gives a message.

*-d*, *--debug*
	List what was refused when the command ends. *SRT_DEBUG* does the same.

*-V*, *--version*
	Print the version.

*-h*, *--help*
	Print the options.

# EXIT STATUS

The command's, or 128+N after signal N. 1 if srt itself failed.

# ENVIRONMENT

Inside, *SANDBOX_RUNTIME* is 1, and the usual proxy variables name localhost:3128
and localhost:1080. *TMPDIR* is *CLAUDE_CODE_TMPDIR*, *CLAUDE_TMPDIR*, /tmp/claude
if that is a directory of yours, or else the private /dev/shm.

# SEE ALSO

*bawn*(1), *bawn-run*(1), *bawn-settings*(5)
