#!/bin/sh
# Turns swap off, and keeps it off until the next boot.
set -eu
[ -n "$(tail -n +2 /proc/swaps)" ] || exit 0

# Starting any service pulls swap.target in again, and zram with it.
if [ ! -L /run/systemd/system/swap.target ]; then
    mkdir -p /run/kubewright
    : >/run/kubewright/swap-masked
    systemctl mask --quiet --runtime swap.target
fi
swapoff -a
