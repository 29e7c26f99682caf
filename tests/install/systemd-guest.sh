#!/bin/bash
# Runs under systemd in a guest that has the package. An agent watches a service across a restart,
# with each group of settings that the kernel's command line names as settings=A,B.
# shellcheck source=guest.sh
source /work/guest.sh

get() {
    curl -fsS --cacert /etc/aeprof/tls.crt -H "Authorization: Bearer $(</etc/aeprof/tokens)" "$url$1"
}

run_service() {
    await grep -q ready /run/app/output
    await get /metrics >/dev/null
    sleep 5 # an emulated guest takes seconds to place probes
    release_app "$1"
}

settings_default() {
    url=http://127.0.0.1:9477
}

settings_read-only() {
    settings_default
    sysctl kernel.perf_event_paranoid=2
    install -D -t /etc/systemd/system/aeprof@.service.d /usr/share/doc/aeprof/deploy/systemd/read-only.conf
}

settings_patch() {
    url=https://127.0.0.1:9478
    echo 'AEPROF_OPTIONS=--patch --listen 127.0.0.1:9478' \
        '--tls-cert /etc/aeprof/tls.crt --tls-key /etc/aeprof/tls.key' >/etc/aeprof/app.conf
}

watch_service() {
    mkdir "$1"
    "settings_$1"
    systemctl daemon-reload
    systemctl start app aeprof@app
    run_service "$1/truth.1"
    systemctl restart app
    run_service "$1/truth.2"
    get /metrics >"$1/metrics"
    get '/debug/pprof/profile?seconds=1' >"$1/pprof"
    cp "/proc/$(systemctl show --value -p MainPID aeprof@app)/status" "$1/status"
    systemctl stop aeprof@app
    systemctl show -p Result -p NRestarts aeprof@app >"$1/unit"
    systemctl stop app
    rm -rf /etc/aeprof/app.conf /etc/systemd/system/aeprof@.service.d
}

(umask 077 && head -c 24 /dev/urandom | base64 >/etc/aeprof/tokens)
systemd-analyze verify --man=no aeprof@app.service >verified 2>&1
systemd-analyze security aeprof@app.service | tail -n 1
for each in $(grep -Po 'settings=\K\S+' /proc/cmdline | tr , ' '); do
    watch_service "$each"
done
touch finished
