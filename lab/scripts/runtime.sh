#!/bin/sh
# runtime.sh FOLDER PAUSE_IMAGE: runs in a lab host, and sets up containerd, the CNI plugins and the images by hand.
set -eu
cd "$1"
mkdir -p /opt/cni/bin /etc/containerd /etc/cni/net.d /lib/modules
tar -xzf cni-plugins-*.tgz -C /opt/cni/bin
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/kubernetes.conf
sysctl -qp /etc/sysctl.d/kubernetes.conf

# containerd 2 converts this format as it starts.
cat >/etc/containerd/config.toml <<TOML
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$2"
restrict_oom_score_adj = true
# The lab's CoreDNS lacks the file capability that upstream's has.
enable_unprivileged_ports = true
cni.bin_dir = "/opt/cni/bin"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
TOML

# A package may have brought it.
if ! command -v containerd >/dev/null; then
    tar -xzf containerd-*.tar.gz -C /usr/local
    install runc.* /usr/local/sbin/runc
    cat >/etc/systemd/system/containerd.service <<'UNIT'
[Service]
Type=notify
Delegate=yes
KillMode=process
ExecStart=/usr/local/bin/containerd
[Install]
WantedBy=multi-user.target
UNIT
fi

systemctl enable --quiet --now containerd.service
# shellcheck disable=SC2016
printf '%s\n' images/* | xargs -P 3 -n 1 sh -c \
    'case $0 in *.zst) zstd -dc "$0" ;; *) gzip -dcf "$0" ;; esac | ctr -n k8s.io images import - >/dev/null'
rm -r "$1"
