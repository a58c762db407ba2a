name: hetzner
description: Hetzner Cloud servers, a cluster on them, and a workload in it
runtime:
  name: python
  options:
    virtualenv: .venv
