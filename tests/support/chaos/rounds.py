"""What is done to which clusters. A round goes from bare hosts to bare hosts, on a lab of its own."""

from dataclasses import dataclass, replace

OLD, NEW = "1.33.4", "1.34.3"


@dataclass(frozen=True)
class Shape:
    masters: tuple = ()
    workers: tuple = ()
    etcd: tuple = ()
    version: str = OLD
    by_kubeadm: bool = False
    """Who built it."""

    @property
    def nodes(self):
        return self.masters + self.workers

    @property
    def members(self):
        return self.etcd or self.masters

    @property
    def hosts(self):
        return self.nodes + self.etcd


def _new(shape):
    return replace(shape, version=NEW)


BARE, ONE = Shape(), Shape(("n1",))
WORKER, WORKERS, OTHER_WORKER = (Shape(("n1",), names) for names in (("n2",), ("n2", "n3"), ("n3",)))
TWO, THREE = Shape(("n1", "n2")), Shape(("n1", "n2", "n3"))
ETCD_HOST, ETCD_HOSTS = Shape(("n1",), etcd=("n2",)), Shape(("n1",), etcd=("n2", "n3", "n4"))
KUBEADM = replace(WORKER, by_kubeadm=True)
TWISTS = PACKAGES, PARTITION, TWICE, REVERT, OLD_STATE = "packages", "partition", "twice", "revert", "old state"

# Each row is an operation, the cluster that it asks for, and perhaps a twist. What goes node by node is slow, so it
# mostly has one node. Packages outlast a reset, so PACKAGES needs masters that have had no HAProxy in their round.
ROUNDS = (
    (
        ("install", WORKER),
        ("upgrade", _new(WORKER)),
        ("rotate", _new(WORKER)),
        ("add", _new(WORKERS)),
        ("remove", _new(OTHER_WORKER)),
        ("destroy", BARE),
    ),
    (
        ("install", ONE, TWICE),
        ("add", WORKER, REVERT),
        ("add", WORKER, OLD_STATE),
        ("remove", ONE, REVERT),
        ("roll", WORKER),
        ("destroy", BARE, TWICE),
    ),
    (
        ("install", ONE),
        ("add", THREE, REVERT),
        ("add", THREE, PARTITION),
        ("roll", THREE),
        ("remove", ONE, OLD_STATE),
        ("destroy", BARE),
    ),
    (
        ("install", ETCD_HOST, PACKAGES),
        ("add", ETCD_HOSTS),
        ("roll", ETCD_HOSTS, PARTITION),
        ("restore", ETCD_HOSTS),
        ("remove", ETCD_HOST),
        ("destroy", BARE),
    ),
    (
        ("adopt", KUBEADM),
        ("roll", KUBEADM),
        ("destroy", BARE),
    ),
    (
        ("install", THREE, PACKAGES),
        ("upgrade", _new(THREE), PARTITION),
        ("remove", _new(TWO)),
        ("add", _new(THREE), TWICE),
        ("restore", _new(THREE)),
        ("destroy", BARE),
    ),
    (
        ("install", ONE),
        ("adopt", ONE),
        ("upgrade", _new(ONE)),
        ("restore", _new(ONE)),
        ("destroy", BARE),
    ),
    (
        ("install", ONE),
        ("add", TWO, PACKAGES),
        ("rotate", TWO),
        ("remove", ONE),
        ("upgrade", _new(ONE), TWICE),
        ("destroy", BARE),
    ),
    (
        ("install", WORKER),
        ("remove", ONE),
        ("upgrade", _new(ONE)),
        ("rotate", _new(ONE)),
        ("add", _new(WORKER)),
        ("destroy", BARE),
    ),
    (
        ("install", ONE),
        ("rotate", ONE),
        ("upgrade", _new(ONE)),
        ("add", _new(WORKER)),
        ("remove", _new(ONE), TWICE),
        ("add", _new(WORKER), TWICE),
        ("roll", _new(WORKER)),
        ("remove", _new(ONE)),
        ("add", _new(WORKER)),
        ("destroy", BARE),
    ),
)
