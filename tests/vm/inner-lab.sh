#!/bin/sh
# Runs in the guest, and boots a one-host lab there from the shared checkout and cache.
set -eu
export PYTHONPATH=/mnt/source PYTHONDONTWRITEBYTECODE=1 KUBEWRIGHT_CACHE=/mnt/cache

share() { # TAG PLACE
    mkdir -p "$2"
    mountpoint -q "$2" || mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose "$1" "$2"
}

modprobe -a br_netfilter overlay
share source /mnt/source/kubewright
share cache /mnt/shared
# The cache's lock files are opened for writing.
mkdir -p /mnt/cache/lab /mnt/upper /mnt/work
mountpoint -q /mnt/cache/lab ||
    mount -t overlay -o lowerdir=/mnt/shared,upperdir=/mnt/upper,workdir=/mnt/work cache /mnt/cache/lab

netns=$(python3 -c 'from kubewright.lab.api import Lab; print(Lab.up("/var/tmp/inner", nodes=1).netns)')

# Joins the two labs' bridges. The outer one keeps the operator's addresses, so Pulumi need not run emulated.
ip -n "$netns" address flush dev lab0
ip -n "$netns" link set lab0 address 02:00:00:00:00:02
[ ! -e /sys/class/net/eth1 ] || ip link set eth1 netns "$netns"
ip -n "$netns" link set eth1 master lab0 up
