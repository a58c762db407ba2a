"""Where programs and images come from: the `versions`, `downloads` and `images` blocks."""

from kubewright.model.fields import Section, Version


class Versions(Section):
    kubernetes: Version | None = None
    """Default: what the assets hold, else the catalog's."""
    etcd: Version | None = None
    """As for `kubernetes`."""
    containerd: Version | None = None
    """As for `kubernetes`."""
    cni_plugins: Version | None = None
    """As for `kubernetes`."""


class Downloads(Section):
    pass


class Images(Section):
    pass
