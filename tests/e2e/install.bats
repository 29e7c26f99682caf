#!/usr/bin/env bats
# What `make install` puts in place. tests/install has the slow trials on clean systems.

load helpers

make_in_tree() {
    env -u MAKEFLAGS make -s -C "$E2E/../.." -o all BUILD="$BUILD" PREFIX=/opt/ae "$@"
}

setup_file() {
    export ROOT="$BATS_FILE_TMPDIR/a root/opt/ae"
    (umask 077 && make_in_tree install DESTDIR="$BATS_FILE_TMPDIR/a root")
}

commands() {
    "$AEPROF" --help | sed -n '/^Other commands:/,$s/^  aeprof \([a-z]*\).*/\1/p'
}

# options_of [COMMAND]: its long options.
options_of() {
    "$AEPROF" "$@" --help | sed -En 's/^  (-., )?(--[a-z-]+).*/\2/p' | sort
}

# Each of these prints what its shell offers at the end of the line.
bash_offers() {
    # shellcheck disable=SC2016 # the inner shell expands these
    bash -c '. /usr/share/bash-completion/bash_completion; . "$1"
        COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=($2) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _aeprof 2>/dev/null; printf "%s\n" "${COMPREPLY[@]}"' \
        bash "$ROOT/share/bash-completion/completions/aeprof" "$1"
}

fish_offers() {
    # shellcheck disable=SC2016 # fish expands these
    HOME=$PWD fish --no-config -c 'source $argv[1]; complete -C $argv[2]' \
        "$ROOT/share/fish/vendor_completions.d/aeprof.fish" "$1" | cut -f 1
}

# zsh completes only on a terminal. There, compadd is wrapped to write down what matches.
zsh_offers() {
    cat >.zshrc <<'END'
fpath=("$ROOT/share/zsh/site-functions" $fpath)
autoload -U compinit && compinit -u -d "$PWD/dump"
compadd() {
    local -a found
    [[ ${@[1,(i)(-|--)]} == *-[OAD]\ * ]] || { builtin compadd -O found "$@"; print -l -- $found >>offers; }
    builtin compadd "$@"
}
finish() { zle complete-word; exit }
zle -N finish && bindkey '^I' finish
PS1=ready
END
    : >offers
    # shellcheck disable=SC2016 # zsh expands these
    ZDOTDIR=$PWD zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell _ "*ready*"
        zpty -wn shell "$1"$'\''\t'\''; zpty -r shell >/dev/null' zsh "$1"
    grep . offers
}

@test "the program, the header and the unit work from where they are installed" {
    [[ $("$ROOT/bin/aeprof" --version) == "$("$AEPROF" --version)" ]]
    echo '#include <aeprof/profile.h>' | gcc -fsyntax-only -I "$ROOT/include" -x c -
    grep -q '^ExecStart=/opt/ae/bin/aeprof serve' "$ROOT/lib/systemd/system/aeprof@.service"
    [ -s "$ROOT/share/doc/aeprof/docs/usage.md" ]
    [ -z "$(find "$ROOT" ! -perm -o=r)" ]
}

@test "every command has a sound man page with all its options" {
    local command page

    for command in '' $(commands); do
        page=$ROOT/share/man/man1/aeprof${command:+-$command}.1
        mandoc -T lint -W warning "$page"
        diff <(options_of ${command:+"$command"}) <(mandoc -T ascii "$page" | sed 's/.\x08//g' |
            sed -En '/^OPTIONS/,/^[A-Z]/s/^ {7}(-., )?(--[a-z-]+).*/\2/p' | sort)
        [ -e "$ROOT$(sed -n 's|^\.I /opt/ae||p' "$page")" ]
    done
}

@test "bash, zsh and fish complete commands, each command's options, and files" {
    local shell command

    touch base.aeprof
    for shell in bash zsh fish; do
        echo "$shell"
        [[ $("${shell}_offers" 'aeprof rep' | sort -u) == report ]]
        for command in '' $(commands); do
            diff <(options_of ${command:+"$command"}) <("${shell}_offers" "aeprof $command --" | sort -u)
        done
        "${shell}_offers" 'aeprof diff bas' | grep -x base.aeprof
        "${shell}_offers" 'aeprof --csv bas' | grep -x base.aeprof
        "${shell}_offers" 'aeprof -q -- mando' | grep -x mandoc
    done
}

@test "uninstall removes every file, and no other" {
    cp -r "$BATS_FILE_TMPDIR/a root" root
    touch root/opt/ae/{bin,share/man/man1}/other
    make_in_tree uninstall DESTDIR="$PWD/root"
    [[ $(find root -type f -printf '%f ') == 'other other ' ]]
}
