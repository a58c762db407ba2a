#!/bin/sh
# Runs in the operator's network namespace, and makes the bridge that hosts plug into.
# Usage: switch.sh IPV4/PREFIX IPV6/PREFIX
set -eu

ip link set lo up
ip link add lab0 address 02:00:00:00:00:01 type bridge
ip address add "$1" dev lab0

# There is nowhere to forward to. Trying answers "unreachable" at once, where dropping would make callers wait.
echo 1 >/proc/sys/net/ipv4/ip_forward
if [ -e /proc/sys/net/ipv6 ]; then
    echo 0 >/proc/sys/net/ipv6/conf/all/disable_ipv6
    echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
    ip address add "$2" dev lab0 nodad
fi
ip link set lab0 up
