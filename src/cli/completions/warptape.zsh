#compdef warptape
# zsh completion for warptape. The command itself says which words fit; where it knows none, files do.
_warptape() {
    local -a found
    local dashes=${words[(i)--]}
    if ((dashes < CURRENT)); then
        shift $dashes words
        ((CURRENT -= dashes))
        _normal
        return
    fi
    found=(${(f)"$(${(Q)~words[1]} complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    found=(${found/$'\t'/:})
    compset -P '--*='
    found=(${found#$IPREFIX})
    _describe warptape found || _files
}
if [[ $funcstack[1] == _warptape ]]; then _warptape "$@"; else compdef _warptape warptape; fi
