#!/bin/sh
# Runs in the operator's network namespace, and cables a host to the bridge.
# Usage: plug.sh NAME PID MAC IPV4/PREFIX GATEWAY4 IPV6/PREFIX GATEWAY6
set -eu
name=$1 pid=$2 mac=$3

on_host() {
    nsenter --target "$pid" --net "$@"
}

ip link add "$name" type veth peer name eth0 address "$mac" netns "$pid"
ip link set "$name" master lab0 up
on_host ip link set lo up
on_host ip link set eth0 up
on_host ip address add "$4" dev eth0
on_host ip route add default via "$5"
if [ -e /proc/sys/net/ipv6 ]; then
    echo 0 | on_host tee /proc/sys/net/ipv6/conf/all/disable_ipv6 >/dev/null
    on_host ip address add "$6" dev eth0 nodad
    on_host ip -6 route add default via "$7"
fi

# A neighbour that was asked for while the host was off would stay "failed" for a moment.
ip neighbour flush dev lab0 nud failed nud incomplete
