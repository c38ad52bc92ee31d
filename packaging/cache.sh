# What `./dev wheel` and `./dev arm` download or build only once. Scripts source this file.
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/refold-dev

# cached FOLDER FUNCTION [ARGUMENT...] has FUNCTION fill $CACHE/FOLDER, which it gets as its first argument.
# That is done again only when the function, its arguments or the system's release have changed.
cached() {
    local folder=$CACHE/$1 recipe
    recipe=$(declare -f "$2" && echo "${@:3}" && cat /etc/os-release)
    [[ ! -f $folder.recipe || ! -d $folder || $(<"$folder.recipe") != "$recipe" ]] || return 0
    echo "Preparing $folder"
    rm -rf "$folder" "$folder.recipe"
    mkdir -p "$folder"
    "$2" "$folder" "${@:3}"
    echo "$recipe" >"$folder.recipe"
}

# Prints this machine's Debian mirror and release, as the rest of a line in sources.list.
debian_archive() {
    local release mirror
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Origin: Debian" "Codename: $release" | sed -n 1p)
    [[ $mirror ]] || { echo "This needs Debian, with its package lists (apt-get update)." >&2 && return 1; }
    echo "$mirror $release main"
}

# unpack_debian FOLDER ARCHITECTURES PACKAGES unpacks only those packages and what they depend on, and runs none of
# their scripts. Both lists have commas. A package is for the first architecture unless it names another.
unpack_debian() {
    local archive
    archive=$(debian_archive)
    mmdebstrap --quiet --mode=chrootless --variant=extract --architectures="$2" --include="$3" "" "$1" "deb $archive"
}
