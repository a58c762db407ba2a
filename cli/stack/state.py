"""The selected stack's cluster, read from its state, so that it also works for a program of the user's own."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kubewright.cli.plan.preview import kind_of
from kubewright.cli.stack.context import has_backend
from kubewright.cli.stack.running import capture_pulumi
from kubewright.config.reading.project import project_settings
from kubewright.model.errors import InputError, KubewrightError
from kubewright.model.pki.keyring import Keyring
from kubewright.model.render.sockets import LOOPBACK
from kubewright.model.roles import Role
from kubewright.model.state import status
from kubewright.model.state.props import ETCD_HOSTS, MASTERS, SETTINGS
from kubewright.model.state.templates import SHARED, TEMPLATE, Templates
from kubewright.providers.runtime.session import Session, is_abandoned
from kubewright.remote.etcd import Member
from kubewright.remote.etcd_roster import Roster
from kubewright.remote.kubernetes.api import Api

_CLUSTER_TYPE = "kubewright:index:Cluster"
_SECRET = "4dabf18193072939515e22adb298388d"


def ask_pulumi(*arguments: str) -> str:
    project = project_settings()
    if not project:
        raise InputError("this folder is no Pulumi project\n  Next: change to the cluster's folder")
    if not has_backend(project):
        raise InputError("Pulumi is not logged in\n  Next: run 'pulumi login' with the backend that holds the stack")
    done = capture_pulumi(*arguments)
    if done.returncode:
        raise KubewrightError(f"pulumi {' '.join(arguments[:2])}: {done.stderr.strip().removeprefix('error: ')}")
    return done.stdout


def stack_deployment(*flags: str, wrap: Callable[[Any], Any] = lambda value: value) -> dict[str, Any]:
    """With `--show-secrets`, each secret is replaced by what `wrap` makes of its value."""

    def reveal(value: dict[str, Any]) -> Any:
        is_secret = _SECRET in value and "plaintext" in value
        return wrap(json.loads(value["plaintext"], object_hook=reveal)) if is_secret else value

    # A stack that has never been updated has none.
    deployment = json.loads(ask_pulumi("stack", "export", *flags), object_hook=reveal).get("deployment") or {}
    make_whole(deployment.get("resources") or [])
    return deployment


def make_whole(resources: list[dict[str, Any]]) -> None:
    """Gives each node's properties what its template holds. Where that is gone, the cluster's present one stands in."""
    templates, present = Templates(), {}
    for resource in resources:
        if kind_of(resource) == TEMPLATE:
            templates.learn(resource["outputs"])
            present[resource["provider"]] = resource["outputs"]["ids"]
    for resource in resources:
        for side in ("inputs", "outputs") if kind_of(resource) in SHARED else ():
            held = resource.get(side, {})
            if not templates.knows(held) and resource["provider"] in present:
                held |= {TEMPLATE: present[resource["provider"]][held["kind"]]}
            resource[side] = templates.expand(held)


@dataclass(frozen=True)
class Deployed:
    """One cluster's resources."""

    outputs: dict[str, Any]
    resources: list[dict[str, Any]]

    @classmethod
    def find(cls, name: str | None = None, *, any_name: bool = False) -> "Deployed | None":
        """With `any_name`, the name matters only where there are several."""
        resources = stack_deployment("--show-secrets").get("resources") or []
        clusters = {one["urn"].rpartition("::")[2]: one for one in resources if one["type"] == _CLUSTER_TYPE}
        if not clusters:
            return None
        name = None if any_name and len(clusters) == 1 else name
        if name not in clusters and (name or len(clusters) > 1):
            raise InputError(f"this stack holds the clusters {', '.join(clusters)}\n  Next: name one with --cluster")
        root = clusters[name or next(iter(clusters))]
        family, members = {root["urn"]}, []
        for resource in resources:
            # A worker or an add-on of the program's own is not below its cluster, but has its provider.
            if resource.get("parent") in family or resource.get("provider", "").rpartition("::")[0] in family:
                family.add(resource["urn"])
                members.append(resource)
        return cls(root.get("outputs", {}), members)

    @classmethod
    def load(cls, name: str | None = None, *, workers_suffice: bool = False) -> "Deployed":
        found = cls.find(name)
        if found and found.of("introduction"):
            if workers_suffice:
                return found
            raise InputError("this stack holds only workers\n  Next: ask whoever runs the cluster that they joined")
        if found is None or not found.of("controlplane") or "kubeconfig" not in found.outputs:
            raise KubewrightError("this stack holds no finished cluster\n  Next: run 'pulumi up'")
        return found

    def of(self, kind: str) -> list[dict[str, Any]]:
        """The outputs of each resource of a kind."""
        return [one["outputs"] for one in self.resources if one.get("outputs", {}).get("kind") == kind]

    @property
    def id(self) -> str | None:
        return next((one["id"] for one in self.resources if one.get("outputs", {}).get("kind") == "authorities"), None)

    @property
    def keyring(self) -> Keyring:
        return Keyring.model_validate_json(self.of("authorities")[0]["secrets"]["keyring"])

    @property
    def listed(self) -> list[str]:
        """The nodes that the stack has built."""
        return [claim["node"] for claim in self.of("claim")]

    @cached_property
    def _roles(self) -> dict[str, Role]:
        masters = {name: Role.MASTER for part in self.of("controlplane") for name in part["connections"]}
        return masters | {claim["node"]: Role.ETCD for claim in self.of("claim") if claim.get("etcdOnly")}

    def role(self, name: str) -> Role:
        return self._roles.get(name, Role.WORKER)

    @property
    def takes_self_joined(self) -> bool:
        return any("entrance" in preflight for preflight in self.of("preflight"))

    def refuse_if_behind(self) -> None:
        """For a command that changes the cluster without `pulumi up`, or that saves this state."""
        held = status.Generation.load(next(iter(self.of("generation")), {}))
        parts = [*self.of("etcd"), *self.of("controlplane")]
        logins = {name: login for part in parts for name, login in part["connections"].items()}
        self.session.wait_for(self.session.fence(str(self.id), logins, held.generations).check())

    def api(self) -> Api:
        return self.session.api(str(self.id))

    def etcd_members(self) -> list[Member]:
        """After a failed run also those that were to leave, which may be the only ones with the data."""
        etcd = self.of("etcd")[0]
        logins = [(etcd["connections"][name], address) for name, address in sorted(etcd["addresses"].items())]
        for name, one in sorted(etcd.get("secrets", {}).get("departing", {}).items()):
            if not is_abandoned(name) and one["address"] not in etcd["addresses"].values():
                logins.append((one["connection"], one["address"]))
        return [Member(self.session.host(login, self.id), address, etcd["dataDir"]) for login, address in logins]

    def etcd_roster(self) -> Roster:
        """After a move that was killed, the members are hosts that state has as none."""
        members, data_dir = self.etcd_members(), self.of("etcd")[0]["dataDir"]
        parts = [*self.of("etcd"), *self.of("etcdhost")]
        logins = {name: login for part in parts for name, login in part["connections"].items()}
        others = sorted(logins.keys() - {member.name for member in members})
        return Roster(members, [Member(self.session.host(logins[n], self.id), LOOPBACK, data_dir) for n in others])

    def etcd_candidates(self) -> list[Member]:
        """Only to ask about etcd."""
        return self.etcd_roster().candidates

    @cached_property
    def session(self) -> Session:
        """As the provider has it, with the logins and host keys of the last `pulumi up`."""
        config = next(one["inputs"] for one in self.resources if one["type"] == "pulumi:providers:pulumi-python")
        # After an `up` that was refused, the provider's config may name only masters that were never built.
        built = next(iter(self.of("controlplane")), {}).get("connections", {})
        session = Session.of(config[SETTINGS], json.dumps(built | json.loads(config[MASTERS])), config.get(ETCD_HOSTS))
        for resource in [*self.of("claim"), *self.of("preflight")]:
            session.remember(resource.get("hostKeys", {}))
        return session
