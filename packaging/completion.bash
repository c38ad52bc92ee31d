# Bash completion for refold. The words come from the program itself, so they are never out of date.
_refold() {
    local program=$1 word=$2 previous=$3 choices
    if ((COMP_CWORD == 1)); then
        choices="$("$program" --help | awk '/^  [a-z]/ && $1 != "refold" { print $1 }') --help --version"
    elif [[ $previous == --device ]]; then
        choices="cpu opencl all"
    elif [[ $previous == --rules || $previous == --skip-rules ]]; then
        choices=$("$program" rules | awk -v listed="${word%"${word##*,}"}" '{ print listed $1 }')
    elif [[ $word == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  --/ { print $1 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _refold refold
