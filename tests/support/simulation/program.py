"""The resources that the product's own `Cluster` declares for a layout, with their properties and dependencies.

Pulumi's SDK is left out, for speed. So are the Manifests, and every file and unit that has no bearing on etcd or on
a node's being Ready.
"""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pulumi

from kubewright.components import cluster as component
from kubewright.components.factory import provider_settings
from kubewright.config.reading import parse_config
from kubewright.model.host import paths
from kubewright.model.host.state import HostState
from kubewright.model.pki.keyring import Keyring
from kubewright.model.render import controlplane, etcd, etcd_balancer, node
from kubewright.model.spec import ClusterSpec
from kubewright.model.state.props import SCHEMA_VERSION
from kubewright.model.versions.release import Release
from support.etcd_model import address
from support.specs import PROGRAMS

CLUSTER = "simulated"
RELEASES = [("1.34.3", "3.5.32"), ("1.34.4", "3.5.33"), ("1.35.4", "3.6.11")]
_UNITS = {"etcd", "kube-apiserver", etcd_balancer.UNIT, "containerd", "kubelet"}
_FILES = {etcd_balancer.CONFIG, f"{paths.SETTINGS}/hosts", *(f"{paths.UNITS}/{one}.service" for one in _UNITS)}
_KEYRING = Keyring(version=1, seed="", authorities={}).dump()


@dataclass(frozen=True)
class Layout:
    """A config. Each host is a letter."""

    masters: str
    workers: str = ""
    etcd: str = ""
    release: int = 0
    flag: bool = False
    moved: str = ""
    """Those at their second address."""

    @property
    def members(self):
        return self.etcd or self.masters

    @property
    def hosts(self):
        return self.masters + self.workers + self.etcd

    def address(self, name):
        return address(name.upper() if name in self.moved else name)

    def __str__(self):
        shown = {"masters": self.masters, "workers": self.workers, "etcd": self.etcd, "moved": self.moved}
        shown |= {"release": self.release and "/".join(RELEASES[self.release]), "flag": self.flag}
        return " ".join(f"{key}={value}" for key, value in shown.items() if value)

    def spec(self):
        lists = {"masters": self.masters, "workers": self.workers, "etcd": self.etcd}
        config = {key: [{"name": one, "host": self.address(one)} for one in names] for key, names in lists.items()}
        config |= {"network": {"cni": "bridge"}, "downloads": {"fileServer": "http://192.0.2.1"}}
        config |= {"extraArgs": {"etcd": {"heartbeat-interval": "200"}}} if self.flag else {}
        return ClusterSpec("c", parse_config(config), _release(self.release))


@cache
def _release(number):
    kubernetes, etcd_version = RELEASES[number]
    digests = {"k8s": kubernetes, "etcd": etcd_version}
    return Release(
        versions={"kubernetes": kubernetes, "etcd": etcd_version, "containerd": "2.2.0", "cniPlugins": "1.9.1"},
        programs={
            group: {name: {"amd64": digests.get(group, "1")} for name in names} for group, names in PROGRAMS.items()
        },
        images={name: f"example.com/{name}:1" for name in ("pause", "coredns", "probe")},
    )


@dataclass(eq=False)
class Declared:
    kind: str
    name: str
    inputs: dict
    after: list
    """The keys of what it depends on. State records these."""
    waits: list
    """Those of what the program only waits for."""

    def __post_init__(self):
        self.key = self.kind, self.name

    @property
    def issued(self):
        return None

    @property
    def memory(self):
        return SimpleNamespace(apply=lambda read: Later(self.key, read))


@dataclass(frozen=True)
class Later:
    """An input that is made from another resource's status."""

    source: tuple
    read: object


@dataclass(frozen=True)
class _Waiting:
    resources: list


@dataclass
class Program:
    """It stands in for the ResourceFactory."""

    spec: ClusterSpec
    resources: list = field(default_factory=list)
    name, cluster_id = "c", CLUSTER

    def __post_init__(self):
        spec = self.spec
        self.inputs = SimpleNamespace(draft=spec, value=_nothing, output=_nothing, sources=lambda _: [], program=self)
        self._logins = {one.name: spec.config.connection(one).dump() for one in spec.config.nodes}
        self.masters, self.etcd_hosts = (
            {one.name: self._logins[one.name] for one in nodes} for nodes in (spec.masters, spec.config.etcd)
        )
        self.settings = provider_settings(spec.config)

    def holds(self, name):
        """The parts of a host."""
        if not (one := self.spec.nodes.get(name)):
            return []
        roles = [name in (member.name for member in self.spec.etcd_members), name in self.masters, True]
        return [render(self.spec, one) for (_, _, render), has in zip(_RENDERERS, roles, strict=True) if has]

    def declare(self, cls, name, _parent, render=None, *, reaches=None, after=(), protect=None, **given):
        needed, waits = [], []
        for one in after:
            for other in one.resources if isinstance(one, _Waiting) else [one]:
                keys = other.after if other.kind == "manifests" else [other.key]
                (waits if isinstance(one, _Waiting) else needed).extend(keys)
        inputs = {"kind": cls.kind, "schemaVersion": SCHEMA_VERSION, "cluster": CLUSTER}
        declared = Declared(cls.kind, name, inputs, list(dict.fromkeys(needed)), waits)
        if cls.kind != "manifests":
            inputs |= json.loads(json.dumps(render(self.spec).plain())) if render else {}
            inputs |= {key: value for key, value in given.items() if value is not None}
            if reaches:
                inputs["connections"] = {one.name: self._logins[one.name] for one in reaches(self.spec)}
            self.resources.append(declared)
        return declared


def _slim(state):
    units = {name: unit for name, unit in state.units.items() if name in _UNITS}
    programs = {
        unit.program: state.programs["amd64"][unit.program]
        for unit in units.values()
        if unit.program in state.program_paths()
    }
    files = {path: text for path, text in state.files.items() if path in _FILES}
    kept = {*files, *programs}
    units = {
        name: unit.model_copy(update={"needs": [path for path in unit.needs if path in kept], "check": []})
        for name, unit in units.items()
    }
    return HostState(files=files, programs={"amd64": programs}, units=units)


def _remembered(render, depends_on):
    """Rendering takes longer than all the rest. `depends_on` gives the keys that the slim state is made from."""
    known = {}

    def slim(spec, one):
        key = repr([one.name, one.ip, spec.role(one), spec.release.versions, depends_on(spec)])
        if key not in known:
            known[key] = _slim(render(spec, one))
        return known[key]

    return slim


_RENDERERS = [
    (module, name, _remembered(getattr(module, name), depends_on))
    for module, name, depends_on in (
        (etcd, "member", lambda spec: spec.config.extra_args.etcd),
        (controlplane, "control_plane", lambda spec: [len(spec.masters), *(one.ip for one in spec.config.etcd)]),
        (node, "node_state", lambda spec: [one.ip for one in spec.masters]),
    )
]
_AUTHORITY = SimpleNamespace(
    keyring=_KEYRING,
    only=lambda _: _KEYRING,
    waiting_for=lambda resources, **_: _Waiting(resources),
    finish_stage=lambda *_: None,
)


def _nothing(*_, **__):
    pass


@contextmanager
def without_the_sdk():
    stand_ins = [
        *_RENDERERS,
        (pulumi.ComponentResource, "__init__", _nothing),
        (pulumi.ComponentResource, "register_outputs", _nothing),
        (pulumi.Output, "unsecret", lambda value: value),
        (component, "ClusterInputs", SimpleNamespace(of_cluster=lambda _, program, __: program.inputs)),
        (component, "ResourceFactory", lambda _, inputs, __: inputs.program),
        (component, "detached", lambda value: value),
        (component, "ClusterAuthority", lambda *_: _AUTHORITY),
        (component, "outputs", Mock(**dict.fromkeys(["nodes", "kubeconfig", "expiry", "verify"], _nothing))),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        yield


@cache
def declare(layout):
    """Call inside `without_the_sdk`."""
    component.Cluster("c", program := Program(layout.spec()))
    return program
