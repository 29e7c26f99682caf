#!/bin/sh
# Prints the assembly that puts PROGRAM, its loader, its libraries and one more LIBRARY into the
# launcher, each as a struct file of launcher.c.
set -eu

program=${1:?usage: $0 PROGRAM LIBRARY} library=${2:?usage: $0 PROGRAM LIBRARY}
needed=$(env -u LD_PRELOAD ldd "$program")

file() {
    cat <<END
    .quad 1f, 2f, 3f
    .pushsection .rodata
1:  .asciz "${1##*/}"
    .balign 8
2:  .incbin "$1"
3:  .popsection
END
}

case $needed in
*"not found"*) echo "$0: $program lacks a library: $needed" >&2 && exit 1 ;;
esac

cat <<END
    .section .note.GNU-stack, "", @progbits
    .data
    .balign 8
    .globl payload_program, payload_loader, payload_libraries
payload_program:
END
file "$program"
echo payload_loader:
file "$(echo "$needed" | awk '$1 ~ /^\// { print $1 }')"
echo payload_libraries:
for path in $(echo "$needed" | awk '$2 == "=>" { print $3 }') "$library"; do
    file "$path"
done
echo "    .quad 0, 0, 0"
