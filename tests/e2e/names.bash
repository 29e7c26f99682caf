# shellcheck shell=bash
# Builds variants of the programs that names.bats and pitfalls.bats profile.

SOURCES=$E2E/../workloads

# build_pitfalls FLAG...: leaves ./program.
build_pitfalls() {
    gcc -O2 -D_GNU_SOURCE "$@" -o program "$SOURCES/pitfalls.c"
}

# build_library NAME: leaves ./NAME.so, whose `enter` spins in the local function NAME.
build_library() {
    gcc -O2 -fPIC -shared -fno-toplevel-reorder -I "$SOURCES" -x c -o "$1.so" - <<END
#include "spin.h"
static void $1(long milliseconds);
void enter(long milliseconds) { $1(milliseconds); KEEP_FRAME(); }
OPAQUE static void $1(long milliseconds) { spin_for(milliseconds); }
END
}

# profile_library NAME: spends 200 ms in ./NAME.so.
profile_library() {
    profile -- "$WORKLOADS/pitfalls" libraries ./"$1".so{,,,}
}
