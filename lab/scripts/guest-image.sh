#!/bin/sh
# guest-image.sh ADDRESS/PREFIX GATEWAY
# Runs once inside a fresh Debian root, and sets it up like a stock server: networkd, resolved, timesyncd and swap.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

echo debian >/etc/hostname
printf '127.0.0.1\tlocalhost\n127.0.1.1\tdebian\n::1\tlocalhost ip6-localhost ip6-loopback\n' >/etc/hosts
printf '[Match]\nName=eth0\n\n[Network]\nAddress=%s\nGateway=%s\nDNS=%s\n' "$1" "$2" "$2" \
    >/etc/systemd/network/10-eth0.network
ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf
systemctl enable systemd-networkd.service systemd-resolved.service systemd-timesyncd.service

# Both kinds of swap that come back at a reboot. The second disk is the swap disk.
printf '/dev/vda / ext4 defaults 0 0\n/dev/vdb none swap sw,pri=7,x-systemd.makefs 0 0\n' >/etc/fstab
printf '[zram0]\nzram-size = 256\n' >/etc/systemd/zram-generator.conf

# These wake at random times, and would show up as differences after a reset.
systemctl mask timers.target e2scrub_reap.service

# Emulation is slow enough to run into the default limits.
mkdir -p /etc/systemd/system.conf.d
printf '[Manager]\nDefaultDeviceTimeoutSec=10min\n' >/etc/systemd/system.conf.d/guest.conf

# A first boot would apply presets, and ask questions on the console.
systemd-machine-id-setup

# Only what finds the root disk: a full initramfs is slow to unpack under emulation.
echo MODULES=list >/etc/initramfs-tools/conf.d/guest
printf '%s\n' virtio_pci virtio_blk ext4 >>/etc/initramfs-tools/modules
update-initramfs -u -k all
