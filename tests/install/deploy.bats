#!/usr/bin/env bats
# The examples of deploy/ that need no guest.

load helpers

# The DaemonSet's container without a cluster: its arguments, in a read-only root that holds only
# the image's one file and the secrets, which are links as the kubelet makes them. The namespaces
# stand for a node, where the workload and Prometheus run too.
node() {
    local arguments app

    mapfile -t arguments < <(sed -n '/args:/,/ports:/s/^ *- //p' "$TREE/deploy/kubernetes/daemonset.yaml")
    ip link set lo up
    mount -o bind,ro image image
    mount -o bind /proc image/proc
    mount -o rbind /sys image/sys
    mount -o rbind /dev image/dev

    ./app --wait --rate 10 --seconds 2 --truth truth service >output &
    app=$!
    wait_until grep -qs ready output
    env -i "$(command -v chroot)" image /aeprof "${arguments[@]}" 2>agent &
    wait_until grep -qs listening agent
    prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:9090 2>prometheus.log &
    wait_until prometheus_says up 1
    kill -USR1 "$app"
    wait_until grep -q 'done' output
    wait_until prometheus_says 'sum(aeprof_operations_total{operation="mailbox_send"})' \
        "$(awk '$2 == "mailbox_send" { print $3 }' truth)"
    curl -fsS --cacert tls.crt -u :secret -o pprof 'https://127.0.0.1:9477/debug/pprof/profile?seconds=1'
}

prometheus_says() {
    [[ $(curl -sG --data-urlencode "query=$1" http://127.0.0.1:9090/api/v1/query |
        jq -r '.data.result[0].value[1]') == "$2" ]]
}

# secret NAME FILE...
secret() {
    local folder=image/etc/aeprof/$1 file

    install -D -m 400 -t "$folder/..data" "${@:2}"
    for file in "${@:2}"; do ln -s "..data/$file" "$folder"; done
}

@test "Prometheus scrapes true counts from the DaemonSet's container" {
    furnish .
    install -D "$BUILD/aeprof-static" image/aeprof
    mkdir image/{proc,sys,dev}
    make_certificate . aeprof
    echo secret | tee token >tokens
    secret tokens tokens
    secret tls tls.crt tls.key
    sed -e "s|/etc/prometheus/aeprof|$PWD|" -e 's/targets: .*/targets: ["127.0.0.1:9477"]/' \
        -e 's/15s/2s/' "$TREE/deploy/scrape/prometheus.yml" >prometheus.yml

    export -f node prometheus_says wait_until fail
    TREE=$TREE unshare --mount --net --pid --fork --kill-child --mount-proc bash -ec node 3>&- ||
        fail "$(cat agent prometheus.log)"
    gzip -t <pprof
}

@test "the CI gate passes the same program, fails a slower one, and tells a broken one apart" {
    local percent

    for percent in 100 200; do
        printf '#!/bin/sh\nexec %q %s "$@"\n' "$WORKLOADS/steady" "$percent" >"app-$percent"
    done
    chmod +x app-*
    export RUNS=5 TOLERANCE=1.3

    "$TREE/deploy/ci/gate.sh" ./app-100 ./app-100 500000
    run "$TREE/deploy/ci/gate.sh" ./app-100 ./app-200 500000
    ((status == 1))
    grep 'CPU time.*REGRESSION' aeprof-results/summary.md
    [ -s aeprof-results/diff.svg ]
    run "$TREE/deploy/ci/gate.sh" ./app-100 false 1000
    ((status == 2))
}
