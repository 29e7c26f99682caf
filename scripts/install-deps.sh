#!/bin/sh
# Installs the packages that aeprof needs, on Debian 12 or Ubuntu 24.04 and later.
set -eu

usage() {
    echo "usage: $0 [--test] [--vm] [--lint] [--bench] [--deb] [--test-install]"
    echo "Installs the packages to build aeprof, and those for each make target that is named."
}

packages="make gcc libc6-dev clang pkg-config libbpf-dev libelf-dev libdw-dev libzydis-dev liblzma-dev
    libglib2.0-dev libiberty-dev zlib1g-dev libjansson-dev libcsv-dev libncurses-dev libdebuginfod-dev
    libprotobuf-c-dev protobuf-c-compiler libmicrohttpd-dev libdeflate-dev"
test_packages="nodejs protobuf-compiler xz-utils dwz libc6-dbg python3 g++ lld binutils libcmocka-dev bats jq procps libcap2-bin tmux strace curl openssl"
bench_packages="jq curl procps bpftrace bpfcc-tools uftrace"
test_packages="$test_packages bash-completion zsh fish mandoc libclang-rt-dev"
install_packages="dpkg-dev debootstrap git e2fsprogs iproute2 prometheus"
vm_packages="qemu-system-x86 busybox-static xz-utils"
lint_packages="g++ clang-format clang-tidy shellcheck libcmocka-dev node-typescript"

# Ubuntu ships bpftool and perf with a kernel's tools. Those of any kernel will do for building.
if grep -Eq '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then
    packages="$packages linux-tools-generic"
    test_packages="$test_packages chromium-browser"
    bench_packages="$bench_packages linux-headers-generic"
else
    packages="$packages bpftool"
    test_packages="$test_packages chromium"
    bench_packages="$bench_packages linux-perf linux-headers-cloud-amd64"
fi

for option; do
    case $option in
    --test) packages="$packages $test_packages" ;;
    --vm) packages="$packages $test_packages $vm_packages" ;;
    --lint) packages="$packages $lint_packages" ;;
    --bench) packages="$packages $bench_packages" ;;
    --deb) packages="$packages dpkg-dev" ;;
    --test-install) packages="$packages $test_packages $vm_packages $install_packages" ;;
    -h | --help) usage && exit 0 ;;
    *) usage >&2 && exit 2 ;;
    esac
done

if ! command -v apt-get >/dev/null; then
    echo "$0: this system has no apt-get; install its equivalents of: $packages" >&2
    exit 1
fi

# Up to Debian 12, virtiofsd comes with QEMU.
case $packages in
*qemu*) grep -q '^VERSION_CODENAME=bookworm' /etc/os-release || packages="$packages virtiofsd" ;;
esac

set --
for package in $packages; do
    status=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null || true)
    echo "$status" | grep -qx installed || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

apt_get() {
    set -- env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
    [ "$(id -u)" -eq 0 ] || set -- sudo "$@"
    "$@"
}

apt_get update
apt_get install --yes --no-install-recommends "$@"
