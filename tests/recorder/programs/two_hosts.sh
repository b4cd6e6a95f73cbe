#!/bin/sh
# Runs a command on the first of two hosts, 10.9.0.1 and 10.9.0.2. Start it under `unshare -Urnum`, which needs no root.
# The second host has a name and a clock of its own. ./agent, which this writes, reaches it as ssh would.
set -eu
ip link set lo up
hostname first
mount -t sysfs sysfs /sys # which lists the network devices of whoever has mounted it
unshare --net --uts --mount --time --monotonic 5000 \
    sh -c 'hostname second; mount -t sysfs sysfs /sys; touch ready; exec sleep 600' &
second=$!
trap 'kill $second' EXIT
while [ ! -e ready ]; do sleep 0.05; done
enter="nsenter --preserve-credentials --net --uts --mount --wd --time=/proc/$second/ns/time_for_children --target $second"

ip link add wire0 type veth peer name wire1 netns $second
ip address add 10.9.0.1/24 dev wire0
ip link set wire0 up
$enter sh -c 'ip link set lo up; ip address add 10.9.0.2/24 dev wire1; ip link set wire1 up'

until grep -q up /sys/class/net/wire0/operstate && $enter grep -q up /sys/class/net/wire1/operstate; do sleep 0.05; done

mkdir second-tmp
cat >agent <<EOF
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
shift
exec env -i PATH="$PATH" HOME="$PWD" TMPDIR="$PWD/second-tmp" $enter sh -c "\$*"
EOF
chmod +x agent
"$@"
