name: kubewright
description: Upstream Kubernetes on your own Linux hosts, over SSH
runtime:
  name: python
  options:
    virtualenv: .venv
