#!/bin/sh
# Installs what `make test-vm` needs beyond `make setup`.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if command -v qemu-system-x86_64 >/dev/null && command -v mke2fs >/dev/null; then
    exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Missing: QEMU or mke2fs. On Debian or Ubuntu, run: sudo apt-get install qemu-system-x86 e2fsprogs" >&2
    exit 1
fi
echo "Installing qemu-system-x86 e2fsprogs"
# One broken source among several fails the update, though the install may still work.
apt-get update -qq || true
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends qemu-system-x86 e2fsprogs >/dev/null
