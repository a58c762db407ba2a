#!/bin/sh
# before-keepalived.sh ADDRESS TEMPLATE CONFIG: the floating address goes on the interface that holds this node's own.
set -eu
interface=$(ip -o addr show to "$1" | awk '{print $2; exit}')
[ -n "$interface" ] || { echo "no interface holds $1" >&2 && exit 1; }
sed "s/@INTERFACE@/$interface/" "$2" >"$3"
