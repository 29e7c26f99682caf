#!/bin/sh
# Installs PROGRAM and all that goes with it under $DESTDIR$PREFIX, or removes them with --remove.
# It writes nothing in the build folder, where sudo would leave files of root's.
set -eu

program=${1:?usage: $0 PROGRAM | --remove}
prefix=${PREFIX:-/usr/local}
root=${DESTDIR:-}$prefix

# Calls its argument with how each file is made, its source and its place.
each_file() {
    "$1" program "$program" bin/aeprof
    "$1" copy include/aeprof/profile.h include/aeprof/profile.h
    "$1" unit deploy/systemd/aeprof@.service lib/systemd/system/aeprof@.service
    "$1" bash packaging/completions/bash.in share/bash-completion/completions/aeprof
    "$1" zsh packaging/completions/zsh.in "share/zsh/$zsh_folder/_aeprof"
    "$1" fish packaging/completions/fish.in share/fish/vendor_completions.d/aeprof.fish
    for page in packaging/man/*.1.in; do
        "$1" man "$page" "share/man/man1/$(basename "$page" .in)"
    done
    # The manual keeps the tree's layout, so that its links hold.
    for file in README.md CHANGELOG.md docs/* deploy/*/*; do
        "$1" copy "$file" "share/doc/aeprof/$file"
    done
}

put() {
    mode=644
    case $1 in
    program | copy)
        [ ! -x "$2" ] || mode=755
        cp "$2" "$draft"
        ;;
    unit) sed "s|/usr/local/bin/|$prefix/bin/|" "$2" >"$draft" ;;
    *)
        awk -v program="$program" -v format="$1" -v date="$date" -v prefix="$prefix" \
            -f packaging/fill.awk "$2" >"$draft"
        ;;
    esac
    install -D -m "$mode" "$draft" "$root/$3"
}

remove() {
    rm -f "$root/$3"
}

# Debian's zsh looks in site-functions only under /usr/local.
zsh_folder=site-functions
[ "$prefix" != /usr ] || [ ! -e /etc/debian_version ] || zsh_folder=vendor-completions

if [ "$program" = --remove ]; then
    each_file remove
    rm -rf "$root/share/doc/aeprof" "$root/include/aeprof"
else
    date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(stat -c %Y "$program")}" +%F)
    draft=$(mktemp)
    trap 'rm -f "$draft"' EXIT
    each_file put
fi
