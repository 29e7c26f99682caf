# shellcheck shell=bash
# The environment of a program that was built under the sanitizers.

# GLib's own allocator would hide leaks and overruns, and its complaints are faults too.
export G_SLICE=always-malloc G_DEBUG=gc-friendly,fatal-criticals
export ASAN_OPTIONS=handle_abort=1:quarantine_size_mb=32:allow_addr2line=1
export UBSAN_OPTIONS=print_stacktrace=1
