ssh: {user: root, privateKeyPath: ~/.ssh/id_ed25519}
# The private network is routed and has an MTU of 1450, so pods need a tunnel.
network: {cni: flannel}
# Only so that `kubewright assets fetch` has a whole config. The program puts its servers here.
masters:
  - {name: m1, host: 192.0.2.10}
