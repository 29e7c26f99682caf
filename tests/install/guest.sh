# shellcheck shell=bash
# What the scripts that systemd runs in a guest share. The workload is app.service, and the files
# that they leave in /work go to the host.
set -eux

finish() {
    journalctl --no-pager -u aeprof@app >&2
    rm -rf app build
    stty -F /dev/ttyS1 raw
    tar -cz . | cat >/dev/ttyS1 # tar refuses a terminal
}

await() {
    for _ in {1..240}; do
        "$@" && return
        sleep 0.5
    done
    return 1
}

# release_app FILE: lets the waiting service do its work, and keeps its truth.
release_app() {
    systemctl kill --signal USR1 app
    await grep -q 'done' /run/app/output
    cp /run/app/truth "$1"
}

cd /work
trap finish EXIT
cat >/etc/systemd/system/app.service <<END
[Service]
User=daemon
RuntimeDirectory=app
ExecStart=sh -c 'exec /work/app --wait --rate 10 --seconds 2 --truth /run/app/truth service >/run/app/output'
END
systemctl daemon-reload
