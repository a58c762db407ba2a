assets: ./assets
network:
  cni: bridge
ssh:
  user: root
  privateKeyPath: .lab/id_ed25519
overrides:
  kubelet:
    evictionHard:
      memory.available: 100Mi
      nodefs.available: 0%
      nodefs.inodesFree: 0%
      imagefs.available: 0%
      imagefs.inodesFree: 0%
    imageGCHighThresholdPercent: 100
    imageGCLowThresholdPercent: 99
  kubeProxy:
    conntrack:
      maxPerCore: 0
  containerd:
    plugins:
      io.containerd.grpc.v1.cri:
        restrict_oom_score_adj: true
masters:
- name: n1
  host: 192.0.2.10
workers:
- name: n2
  host: 192.0.2.11
addons:
  sample:
    manifests:
    - addon.yaml
    namespace: sample
downloads:
  fileServer: http://192.0.2.1:8000
pools:
  general:
    labels:
      tier: batch
selfJoin:
  kubeadm: true
