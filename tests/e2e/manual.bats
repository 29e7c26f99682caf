#!/usr/bin/env bats
# The manual's links, and the messages that it quotes.
# shellcheck disable=SC2016 # the backquotes are Markdown

load helpers

setup() {
    cd "$E2E/../.." || return
}

prose() {
    awk '/^```/ { fenced = !fenced } !fenced' "$1"
}

links() {
    prose "$1" | sed 's/`[^`]*`//g' | grep -Po '\]\(\K(?!https?://)[^)]+'
}

# As GitHub makes them from the headings.
anchors() {
    prose "$1" | sed -En '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }'
}

@test "every relative link and anchor resolves" {
    local page link file faults=() checked=0

    for page in *.md docs/*.md; do
        for link in $(links "$page"); do
            file=$(dirname "$page")/${link%%#*}
            [[ $link != '#'* ]] || file=$page
            [[ -e $file && ($link != *'#'* || $'\n'$(anchors "$file")$'\n' == *$'\n'"${link#*#}"$'\n'*) ]] ||
                faults+=("$page: $link")
            checked=$((checked + 1))
        done
    done
    ((checked > 0 && ${#faults[@]} == 0)) || fail "${faults[@]}"
}

@test "the README lists every page" {
    diff <(printf '%s\n' docs/*.md | sort) <(grep -Po '^\|.*?\]\(\Kdocs/[^)#]+' README.md | sort -u)
}

@test "every message that heads a part of troubleshooting.md is in the source" {
    local source=$BATS_TEST_TMPDIR/source message pattern faults=() checked=0

    # One string on each line, with adjacent literals joined.
    find user packaging -name '*.[ch]' -exec cat {} + | tr '\n' ' ' | sed -E 's/" [ \\]*"//g' |
        tr '"' '\n' >"$source"
    while read -r message; do
        pattern="\\Q${message//…/'\E.*\Q'}\\E"
        grep -Pq -- "$pattern" "$source" || faults+=("$message")
        checked=$((checked + 1))
    done < <(grep '^### ' docs/troubleshooting.md | grep -Po '`[^`]+`' | tr -d '`')
    ((checked > 0 && ${#faults[@]} == 0)) || fail "${faults[@]}"
}
