"""The shape that each kind of resource fills in."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, get_args

from pulumi.output import contains_unknowns

from kubewright.model.host.drift import Drift
from kubewright.model.state import props, status
from kubewright.providers.runtime.engine import Call
from kubewright.providers.runtime.session import Session
from kubewright.remote.host import Host
from kubewright.remote.kubernetes.api import Api

P = TypeVar("P", bound=props.Props)
S = TypeVar("S", bound=status.Status)


def known(value: Any) -> bool:
    """False where a preview does not know all of it yet."""
    return not contains_unknowns(value)


@dataclass
class Step(Generic[P, S]):
    """One operation on one resource. In a read or a delete, `new` and `old` are both what state holds."""

    id: str
    new: P
    old: P | None
    unfinished: bool
    """The last attempt failed part way, so `old` is what was tried and not what holds."""
    status: S
    """Kept in state as it stands when the step ends, also in failure."""
    secrets: dict[str, Any]
    """As `status`, but encrypted."""
    call: Call
    session: Session

    def host(self, name: str) -> Host:
        return self.session.host(self.new.connections[name], self.new.cluster)

    def any_host(self, name: str) -> Host:
        """As `host`, but it need not hold this cluster's claim."""
        return self.session.host(self.new.connections[name], None)

    def api(self, *, break_glass: bool = False) -> Api:
        return self.session.api(self.new.cluster, break_glass=break_glass)

    def limit(self, name: str) -> int:
        return self.session.settings.timeouts[name]


AuthoritiesStep = Step[props.Authorities, status.Authorities]
ClaimStep = Step[props.Claim, status.Claim]
EtcdStep = Step[props.Etcd, status.Etcd]
GenerationStep = Step[props.Generation, status.Generation]
ManifestsStep = Step[props.Manifests, status.Manifests]
MembershipStep = Step[props.Membership, status.Membership]
NodeStep = Step[props.Node, status.Node]
PoolStep = Step[props.Pool, status.Pool]
PreflightStep = Step[props.Preflight, status.Status]


class Kind(Generic[P, S]):
    records_failure: ClassVar[bool] = True
    """Whether a failed `apply` may have changed something, so that state must say it was tried."""
    is_fenced: ClassVar[bool] = True
    """Whether it may change the cluster, and so must not run from a state that is out of date."""

    def __init__(self) -> None:
        # The P and S that the subclass names in its base.
        self.schema, self.status_schema = get_args(self.__orig_bases__[0])  # type: ignore[attr-defined]

    def check(self, olds: dict[str, Any], news: dict[str, Any]) -> dict[str, Any]:
        """Runs in previews: it uses no connection, and any value in `news` may be unknown."""
        return news

    def refusals(self, held: S, news: dict[str, Any]) -> list[str]:
        """As `check`, but with the status, which `check` is not given."""
        return []

    def is_asked_for(self, olds: dict[str, Any]) -> bool:
        """Whether this run is to update it though nothing differs."""
        return False

    def diffed(self, olds: dict[str, Any]) -> None:
        """The one call that a resource gets in a run that does not change it."""

    async def apply(self, step: Step[P, S]) -> None:
        """Create and update alike."""

    async def read(self, step: Step[P, S]) -> dict[str, Any]:
        """The properties that are not as state has them, with `drift` as a list of `Drift`."""
        return {}

    async def glance(self, step: Step[P, S]) -> list[Drift]:
        """In place of `read`, where its template is not at hand. A finding makes the next `up` go by the host."""
        return []

    async def delete(self, step: Step[P, S]) -> None:
        """By default nothing: what is on a host goes when its claim does."""
