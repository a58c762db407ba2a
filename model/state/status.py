"""What each kind of resource records of its own work. It is stored in state, so a new field needs a default."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from kubewright.model.state.record import NewerState, Record

STATUS = "memory"
"""The output that holds it."""


class Status(Record):
    """By itself, for a kind that records nothing."""

    version: ClassVar[int] = 1
    """Raise it in a kind whose fields change their meaning, and convert the older forms in that kind's `load`."""

    @classmethod
    def load(cls, outputs: Mapping[str, Any]) -> Self:
        stored = outputs.get(STATUS, {})
        # Release 0.1 wrote the first version without its number.
        if stored.get("version", 1) > cls.version:
            raise NewerState
        return cls.model_validate(stored)

    def dump(self) -> dict[str, Any]:
        fields = self.plain()
        return fields | {"version": self.version} if fields else {}


class Authorities(Status):
    reissued: list[str] = []
    """The keys under rotation whose new one has signed or encrypted something."""


class Generation(Status):
    generations: list[str] = []
    """All that this state has been through, oldest first. A master that was down may record any of them."""


class Template(Status):
    former: list[str] = []
    """Its earlier versions, each as JSON."""


class Claim(Status):
    firewall: bool = False
    """The host has been found to have one."""


class Hosts(Status):
    running: dict[str, str] = {}
    """The newest versions that have run."""


class Etcd(Hosts):
    founded: bool = False
    settled: str = ""
    """etcd's version in the last run that ended well."""
    saved: dict[str, str] = {}
    """The versions that need no further snapshot."""


class Node(Hosts):
    stripping: bool = False
    """A run that failed was to remove the parts of a former role."""


class Membership(Status):
    labels: list[str] = []
    taints: list[str] = []
    """These and the labels are those that we may have set."""
    pod_ranges: list[str] = []


class Discovery(Status):
    named: list[str] = []
    """The names that we have put in /etc/hosts."""


class JoinToken(Status):
    authority: str = ""
    """The CA that the user data trusts."""


class Pool(Status):
    tokens: list[str] = []
    """Their ids."""
    installer: str = ""
    """Its digest."""


class Manifests(Status):
    applied: dict[str, str] = {}
    """The apiVersion of each object that may exist, by `KIND/NAMESPACE/NAME`."""
    jobs: dict[str, str] = {}
    """Each Job's digest."""
    pending: str = ""
    """`install` or `upgrade`, until its Helm hooks have all run."""
