"""The user's own commands around a node's life."""

from kubewright.model.fields import Section


class Hooks(Section):
    pass
