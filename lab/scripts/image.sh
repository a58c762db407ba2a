#!/bin/sh
# Runs once inside a fresh Debian root, and makes it fit to boot as a container.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

# These would act on the shared kernel, need hardware, or wake at random times.
for unit in systemd-udevd.service systemd-udev-trigger.service systemd-modules-load.service \
    systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
    systemd-timesyncd.service systemd-pstore.service systemd-random-seed.service systemd-remount-fs.service \
    systemd-journald-audit.socket sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
    sys-fs-fuse-connections.mount dev-hugepages.mount modprobe@.service e2scrub_reap.service \
    getty.target console-getty.service timers.target; do
    ln -sf /dev/null "/etc/systemd/system/$unit"
done

# systemd-sysctl stays, so that a host's own network settings come back at boot. Debian's defaults are all global.
rm -f /usr/lib/sysctl.d/*.conf

mkdir -p /etc/systemd/journald.conf.d
printf '[Journal]\nReadKMsg=no\nSystemMaxUse=64M\n' >/etc/systemd/journald.conf.d/lab.conf
printf 'PermitRootLogin yes\nPasswordAuthentication yes\n' >/etc/ssh/sshd_config.d/lab.conf

cat >/etc/systemd/system/lab-booted.service <<'UNIT'
[Unit]
Description=Tell the lab that this host takes logins
After=ssh.service dbus.service systemd-user-sessions.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/touch /run/lab/booted
UNIT
ln -s ../lab-booted.service /etc/systemd/system/multi-user.target.wants/lab-booted.service

rm -f /etc/ssh/ssh_host_* /etc/machine-id /var/lib/dbus/machine-id /etc/hostname /etc/resolv.conf
find /dev -mindepth 1 -delete
