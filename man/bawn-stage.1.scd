bawn-stage(1)

# NAME

bawn-stage - review, apply or discard what a staged run changed

# SYNOPSIS

*bawn stage list* [*--json*]

*bawn stage diff* [*--stat*] [*--json*] [*--raw*] [*--no-pager*] [_PATH_...]

*bawn stage apply* [*--force*] [_PATH_...]

*bawn stage apply --rollback*

*bawn stage discard* [*--force*] [_PATH_...]

# DESCRIPTION

*bawn run --stage* keeps a command's changes to the workspace in a stage, which
later staged runs continue. These commands work on the current workspace's
stage. A _PATH_ selects the changes at and beneath it.

Each command also takes the policy options of *bawn-run*(1), among them
*--workspace* and *--user*.

# COMMANDS

*list*
	Show each workspace that has a stage, with its state (ready, running,
	applying, interrupted or unreadable) and its numbers of changes and
	conflicts.

*diff*
	Show the changes in the form of *git-diff*(1), then the moved refs and new
	commits. Files that may run outside the sandbox later come first. Lines that
	start with # are notes, which *git-apply*(1) skips.

*apply*
	Move the changes into the workspace, or finish an apply that was
	interrupted. A path is refused, and stays in the stage, if the policy does
	not allow the write or if you have changed it since the stage first touched
	it. Such a conflict in a git directory holds back that whole directory. No
	link is followed and no program is run.

*discard*
	Throw the changes away. The workspace is not touched. With *--workspace*,
	this also removes the stage of a directory that no longer exists.

# OPTIONS

*--json*
	Print JSON.

*--stat*
	Print one line for each file. With *--json*, leave the patches out.

*--raw*
	Print the files' bytes as they are. By default, control characters and bytes
	that are not UTF-8 are shown as \\xNN.

*--no-pager*
	Do not page on a terminal.

*--force*
	For *apply*: replace your own changes to the named paths. It does not
	override the policy. For *discard*: remove the stage even though an apply
	was interrupted. The displaced files then stay in _.bawn-apply-\*_ in the
	workspace.

*--rollback*
	Undo an interrupted apply. The stage keeps every change.

*-h*, *--help*
	List the options.

# JSON

*list* prints an array of objects with _workspace_, _directory_, _state_,
_changes_, _conflicts_, _bytes_ and, for an unreadable stage, _error_.

*diff* prints one object:

_workspace_
	Its path.

_changes_
	In the order of the diff. Each has _path_; _status_ (added, deleted or
	modified); _old_ and _new_ (null, or _type_, _mode_ and _size_); _conflict_;
	_risk_ and _refused_ (null, or a reason); _binary_, _insertions_,
	_deletions_ and _patch_; and _error_ if it cannot be read.

_repositories_
	Each has _path_; _refs_ (_name_, _old_, _new_); _commits_ and _dropped_
	(_id_, _author_, _subject_, _files_; at most 1000 each); and _error_ if the
	commits cannot be listed.

_gitFiles_
	git's objects, refs, logs and index, as in _changes_ but without patches.

# ENVIRONMENT

*BAWN_PAGER*, *PAGER*
	The pager for *diff*; by default *less*(1). An empty value turns it off.

*XDG_STATE_HOME*
	Stages are kept in _bawn/stages_ beneath it; by default _~/.local/state_.

# EXIT STATUS

*0*
	Success.

*1*
	A path was refused, or it was too late to roll back.

*125*
	bawn failed. The message says whether an apply must be finished.

# EXAMPLES

Keep the changes to the sources and drop the rest:

	bawn stage apply src

	bawn stage discard

# SEE ALSO

*bawn*(1), *bawn-run*(1)
