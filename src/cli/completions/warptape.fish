# fish completion for warptape. The command itself says which words fit; where it knows none, files do.
function __warptape_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    if set -l dashes (contains -i -- -- $words)
        set -e words[1..$dashes]
        complete -C (string join ' ' -- (string escape -- $words) "$current")
        return
    end
    set -l found ($words[1] complete $words[2..] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c warptape -f -a '(__warptape_complete)'
