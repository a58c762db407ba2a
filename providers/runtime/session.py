"""What the resources of one cluster share during one run: its settings, its SSH connections and the rollout gate."""

import asyncio
import json
import os
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kubewright.bundle.folder.inventory import Assets
from kubewright.config.schema.ssh import Connection
from kubewright.model.errors import KubewrightError, NodeError, Unreachable
from kubewright.model.host import paths
from kubewright.model.render.sockets import LOOPBACK
from kubewright.model.roles import Role
from kubewright.model.state.props import Settings
from kubewright.remote.etcd import Member
from kubewright.remote.etcd_roster import Roster
from kubewright.remote.fence import Fence, Record
from kubewright.remote.host import Host
from kubewright.remote.host.distributor import Distributor
from kubewright.remote.kubernetes.api import Api
from kubewright.remote.kubernetes.operator_api import OperatorApi

if TYPE_CHECKING:
    from kubewright.remote.ssh import Pool

IMPORTING = threading.Lock()
"""For late imports. Python fails if one thread imports a package while another imports a module in it."""
T = TypeVar("T")
ABANDON = "KUBEWRIGHT_ABANDON"


def is_abandoned(node: str) -> bool:
    return node in os.environ.get(ABANDON, "").replace(",", " ").split()


@contextmanager
def offering_abandon(node: str, step: str) -> Iterator[None]:
    """For a step of a node's removal: if the host does not answer, says how to go on without it."""
    try:
        yield
    except Unreachable as error:
        if error.node != node:
            raise
        advice = f"{error.advice}. If the machine is gone for good, run the command again with {ABANDON}={node}"
        raise NodeError(node, step, error.cause, advice) from None


class Gate:
    """Lets a few disturbances through at once, and none after one has failed."""

    def __init__(self, width: int) -> None:
        self._workers, self._masters = asyncio.Semaphore(width), asyncio.Semaphore(1)
        self._failed: str | None = None

    @asynccontextmanager
    async def passing(self, node: str, role: Role = Role.WORKER) -> AsyncIterator[None]:
        async with nullcontext() if role is Role.WORKER else self._masters, self._workers:
            if self._failed:
                raise KubewrightError(f"{node}: left as it was, because {self._failed} failed before its turn")
            try:
                yield
            except BaseException:
                self._failed = node
                raise


class Session:
    """SSH is loaded on first use, so that a preview and an `up` with no change do not pay for it."""

    def __init__(self, settings: Settings, masters: Mapping[str, str], etcd_hosts: Mapping[str, str]) -> None:
        self.settings, self._masters, self._etcd_hosts = settings, masters, etcd_hosts
        self._logins = {**etcd_hosts, **masters}
        self.has_masters = bool(masters or settings.kubeconfig)
        """Its own, or somebody else's that the operator may use."""
        self.is_up = False
        """Whether a program has declared the cluster in this run. A delete is not told that it is part of a destroy."""
        self.gate = Gate(settings.max_unavailable)
        self.expected: dict[str, tuple[str, list[str]]] = {}
        """For each host that this run's preflight found blank: its address, and what it will need of the assets."""
        self._converging: set[asyncio.Event] = set()
        self._expected: tuple[Mapping[str, str], Sequence[str]] | None = None
        self._passing: asyncio.Future[None] | None = None
        self._lock = threading.RLock()
        self._pool: Pool | None = None
        self._remembered: list[tuple[Mapping[str, str], bool]] = []
        self._apis: dict[tuple[str, bool], Api] = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    @classmethod
    def of(cls, settings: str | None, masters: str | None, etcd_hosts: str | None = None) -> "Session":
        """From the provider's config."""
        return cls(
            Settings.model_validate_json(settings or "{}"), *(json.loads(one or "{}") for one in (masters, etcd_hosts))
        )

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @contextmanager
    def converging_a_node(self) -> Iterator[None]:
        self._converging.add(done := asyncio.Event())
        try:
            yield
        finally:
            self._converging.remove(done)
            done.set()

    async def nodes_converged(self) -> None:
        """Nothing in the cluster can depend on a worker that the program declares, yet it needs new images first."""
        while self._converging:
            await next(iter(self._converging)).wait()

    @property
    def pool(self) -> "Pool":
        with IMPORTING:
            from kubewright.remote.ssh import Pool

        with self._lock:
            self._pool = self._pool or Pool()
            for keys, replace in self._remembered:
                self._pool.trust.remember(keys, replace=replace)
            self._remembered.clear()
            return self._pool

    def remember(self, host_keys: Mapping[str, str], *, replace: bool = False) -> None:
        with self._lock:
            self._remembered.append((host_keys, replace))

    def host_keys(self, connections: Mapping[str, str]) -> dict[str, str]:
        return self.pool.trust.known(map(Connection.load, connections.values())) if connections else {}

    def host(self, connection: str, cluster: str | None) -> Host:
        return Host(self.pool.shell(Connection.load(connection)), cluster)

    def fence(
        self, cluster: str, masters: Mapping[str, str], generations: Sequence[str], record: Record = "begun"
    ) -> Fence:
        """The provider's logins are newer than those of a resource that a failed run did not reach."""
        logins = [self._logins.get(name, login) for name, login in masters.items() if not is_abandoned(name)]
        hosts = [self.host(login, None) for login in logins]
        return Fence(cluster, hosts, generations, record)

    def expect(self, former_masters: Mapping[str, str], generations: Sequence[str]) -> None:
        """Takes the state's generations. A run whose `--target` leaves them out is not fenced."""
        self._expected = {**former_masters, **self._logins}, generations

    async def pass_fence(self, cluster: str, *, again: bool = False) -> None:
        """Once in a run, before its first change: refuses an old state, or records this one on the masters."""
        if self._expected and (again or not self._passing):
            masters, generations = self._expected
            self._passing = asyncio.ensure_future(self.fence(cluster, masters, generations).advance())
        if self._passing:
            await self._passing

    def etcd_roster(self, cluster: str) -> Roster:
        """By the config, and without addresses."""

        def members(logins: Mapping[str, str]) -> list[Member]:
            present = [login for name, login in logins.items() if not is_abandoned(name)]
            return [Member(self.host(login, cluster), LOOPBACK, "") for login in present]

        masters = members(self._masters)
        return Roster(members(self._etcd_hosts), masters) if self._etcd_hosts else Roster(masters)

    async def etcd_of(self, master: Host, cluster: str) -> Host:
        """A host on which etcdctl reads the data that this master serves."""
        return (await self.etcd_roster(cluster).witness()).host if self._etcd_hosts else master

    def api(self, cluster: str, *, break_glass: bool = False) -> Api:
        if self.settings.kubeconfig:
            return self._operator_api
        if (cluster, break_glass) not in self._apis:
            masters = [self.host(connection, cluster) for connection in self._masters.values()]
            self._apis[cluster, break_glass] = Api(masters, paths.BREAK_GLASS_CONF if break_glass else paths.ADMIN_CONF)
        return self._apis[cluster, break_glass]

    @cached_property
    def _operator_api(self) -> Api:
        return OperatorApi(self.settings.kubeconfig, self.settings.ca_hash)

    @cached_property
    def assets(self) -> Assets:
        return Assets(Path(self.settings.assets))

    @cached_property
    def distributor(self) -> Distributor:
        server = self.settings.file_server
        return Distributor(self.assets.describe if server else self.assets.locate, server, spread=self.settings.spread)


_sessions: list[Session] = []


def configure(settings: str | None, masters: str | None, etcd_hosts: str | None) -> None:
    # Pulumi configures again for each pickle of the provider class, and two Python versions pickle it differently.
    if not _sessions:
        _sessions.append(Session.of(settings, masters, etcd_hosts))


def current() -> Session:
    return _sessions[0]
