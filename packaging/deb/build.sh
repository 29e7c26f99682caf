#!/bin/sh
# Packs FOLDER/aeprof as FOLDER/aeprof_VERSION_ARCHITECTURE.deb, for the release that built it.
set -eu
umask 022

folder=$(realpath "${1:?usage: $0 FOLDER}")
version=$("$folder/aeprof" --version | cut -d ' ' -f 2)
command -v dpkg-shlibdeps >/dev/null ||
    { echo "$0: dpkg-shlibdeps is missing; run scripts/install-deps.sh --deb" >&2 && exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/aeprof

DESTDIR=$root PREFIX=/usr packaging/install.sh "$folder/aeprof"
strip --remove-section .comment "$root/usr/bin/aeprof"
gzip -9n "$root"/usr/share/man/man1/*
install -D -t "$root/DEBIAN" packaging/deb/postinst packaging/deb/prerm
{
    echo "Source: aeprof"
    echo "Maintainer: ${DEBFULLNAME:-aeprof} <${DEBEMAIL:-aeprof@localhost}>"
    cat packaging/deb/control
} >"$work/debian/control"
printf 'aeprof (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' "$version" \
    "$(sed -n 's/^Maintainer: //p' "$work/debian/control")" \
    "$(date -R -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")" >"$work/debian/changelog"
gzip -9n <"$work/debian/changelog" >"$root/usr/share/doc/aeprof/changelog.gz"

cd "$work"
dpkg-shlibdeps "$root/usr/bin/aeprof"
dpkg-gencontrol -P"$root"
(cd "$root" && find usr -type f | sort | xargs -d '\n' md5sum >DEBIAN/md5sums)
rm -f "$folder"/aeprof_*.deb
dpkg-deb --root-owner-group --build "$root" "$folder"
