#!/bin/bash
# Runs under systemd in a guest that has Docker: the container commands of docs/staging.md.
# shellcheck source=guest.sh
source /work/guest.sh

# record NAME DOCKER_ARGUMENT...
record() {
    await grep -q ready /run/app/output
    docker run --rm --name "$1" --privileged --pid host "${@:2}" -o - >"$1.aeprof" 2>"$1.log" &
    await grep -q attached "$1.log"
    release_app "$1.truth"
    docker stop "$1"
    wait $!
    systemctl restart app
}

# The guest has no modules for overlays or bridges.
mkdir -p /etc/docker
echo '{"storage-driver": "vfs", "bridge": "none", "iptables": false}' >/etc/docker/daemon.json
systemctl start docker app

docker build -t aeprof -f deploy/kubernetes/Containerfile build
docker run --rm aeprof doctor 2>&1 | tee unprivileged
record pid aeprof -p "$(systemctl show --value -p MainPID app)"
record cgroup --cgroupns host aeprof --cgroup system.slice/app.service
touch finished
