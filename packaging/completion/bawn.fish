# fish completion for bawn. libexec/bawn/complete does the work.

function __bawn_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l bawn (realpath (command -s -- $words[1]) 2>/dev/null); or return
    set -l helper (dirname $bawn)/../libexec/bawn/complete
    set -e words[1]
    set -l answer ($helper $bawn $words "$current")
    set -l option (string match -r -- '^--[^=]+=' "$current")
    set -l value (string replace -r -- '^--[^=]+=' '' "$current")
    switch "$answer[1]"
        case words
            printf '%s\n' $answer[2..]
        case files
            printf '%s\n' "$option"(__fish_complete_path "$value")
        case directories
            printf '%s\n' "$option"(__fish_complete_directories "$value")
        case 'command *'
            set -l start (string split ' ' $answer[1])[2]
            set -l line (string escape -- $words) "$current"
            complete -C "$line[$start..-1]"
    end
end

complete -c bawn -f -a '(__bawn_complete)'
