name: hooks
description: A cluster with hooks, and a command of its own on each node
runtime:
  name: python
  options:
    virtualenv: .venv
