# shellcheck shell=bash
# bash completion for bawn. libexec/bawn/complete does the work.

_bawn() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword bawn answer
    _init_completion -n =: || return
    bawn=$(type -P -- "${1/#\~\//$HOME/}") && bawn=$(readlink -f -- "$bawn") || return
    mapfile -t answer < <("${bawn%/*}/../libexec/bawn/complete" "$bawn" "${words[@]:1:cword-1}" "$cur")
    answer=("${answer[@]%%$'\t'*}")
    # To bash, what follows the = of --option=value is a word of its own.
    if [[ $cur == --*=* && ${answer[0]} != command* ]]; then
        cur=${cur#*=}
        answer=("${answer[@]#--*=}")
    fi
    case ${answer[0]} in
    words) mapfile -t COMPREPLY < <(compgen -W "${answer[*]:1}" -- "$cur") ;;
    files) _filedir ;;
    directories) _filedir -d ;;
    command*)
        COMP_WORDS=("${words[@]}")
        COMP_CWORD=$cword
        _command_offset "${answer[0]#command }"
        ;;
    esac
}

complete -F _bawn bawn
