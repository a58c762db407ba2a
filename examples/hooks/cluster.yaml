ssh: {user: deploy, privateKeyPath: ~/.ssh/id_ed25519}
masters:
  - {name: m1, host: 192.0.2.10}
workers:
  - {name: w1, host: 192.0.2.21}
  - {name: w2, host: 192.0.2.22}

hooks:
  beforeInstall:
    - name: etcd-disk
      roles: [master]
      env: {DISK: /dev/disk/by-id/your-empty-disk}
      run: |
        # Each step may have been done by a run that was cut off. A disk with anything on it is never formatted.
        found=$(wipefs --no-act --noheadings "$DISK")
        [ -n "$found" ] || mkfs.ext4 -q -L etcd "$DISK"
        [ "$(blkid -p -s LABEL -o value "$DISK")" = etcd ] || { echo "$DISK holds something else" >&2; exit 1; }
        mkdir -p /var/lib/etcd
        grep -q '^LABEL=etcd ' /etc/fstab || echo 'LABEL=etcd /var/lib/etcd ext4 defaults 0 2' >>/etc/fstab
        mountpoint -q /var/lib/etcd || mount "$DISK" /var/lib/etcd
  afterJoin:
    - name: announce
      run: logger "$KUBEWRIGHT_NODE has joined as a $KUBEWRIGHT_ROLE"
  beforeRemoval:
    - name: keep-logs
      roles: [worker]
      run: journalctl -u kubelet | gzip >/root/kubelet.log.gz
