#!/bin/busybox sh
# shellcheck shell=dash
# The first process of a guest that has busybox, the self-contained binary and a static workload.
# There is no libc, no /etc and no /tmp.
set -eu

/bin/busybox --install -s /bin
trap 'stty -F /dev/ttyS1 raw; tar -cz . >/dev/ttyS1; poweroff -f' EXIT
mkdir -p /dev /proc /sys
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
ip link set lo up
cd /work

aeprof doctor >checks
./both.sh aeprof
aeprof probes app >sites
aeprof -q -o run.aeprof -- ./app mix
aeprof report -q run.aeprof --html run.html
aeprof diff run.aeprof run.aeprof >compared

# As in the DaemonSet, whose image holds no more than this guest does.
echo secret >tokens
./app --wait --rate 10 --seconds 2 --truth truth service >output &
app=$!
until grep -qs ready output; do sleep 0.1; done
aeprof serve --token-file tokens -a 2>agent &
until grep -qs listening agent; do kill -0 $! && sleep 0.1; done
sleep 5
kill -USR1 "$app"
until grep -qs 'done' output; do sleep 0.1; done
wget -q --header 'Authorization: Bearer secret' http://127.0.0.1:9477/metrics
kill $!
wait $!

rm app
touch finished
