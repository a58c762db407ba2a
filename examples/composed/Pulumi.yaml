name: composed
description: A cluster composed from its components
runtime:
  name: python
  options:
    virtualenv: .venv
