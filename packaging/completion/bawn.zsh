#compdef bawn
# zsh completion for bawn. libexec/bawn/complete does the work.

local bawn=${${words[1]/#\~\//$HOME/}:c:A}
[[ -x $bawn ]] || return 1
local -a answer=(${(f)"$(${bawn:h:h}/libexec/bawn/complete $bawn "${(@)words[2,CURRENT-1]}" "$PREFIX")"})

case $answer[1] in
words)
    local -a offers=(${answer[2,-1]/$'\t'/:})
    _describe 'bawn' offers
    ;;
files)
    compset -P 1 '--*='
    _files
    ;;
directories)
    compset -P 1 '--*='
    _files -/
    ;;
command*)
    local start=${answer[1]#command }
    shift $start words
    (( CURRENT -= start ))
    _normal
    ;;
esac
