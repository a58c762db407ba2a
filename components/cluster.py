"""The whole cluster, in the order that it is built. A destroy goes the other way."""

from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from kubewright.components import outputs
from kubewright.components.addon import declare_addons
from kubewright.components.authority import CertificateAuthority
from kubewright.components.design import Design
from kubewright.components.foreign import ForeignWorker, foreign, token
from kubewright.components.joining import Joining
from kubewright.components.manifests import Cni, Dns
from kubewright.components.masters import ControlPlane, Etcd
from kubewright.components.resources import After, Guard, Preflight, Scope
from kubewright.components.worker import Worker
from kubewright.model import props
from kubewright.model.compatibility import cautions
from kubewright.model.config import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.model.render.addon import pulled_from_upstream
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.joining import entrance
from kubewright.model.requirements import candidates, fixed_settings, requirements
from kubewright.model.rules import warnings
from kubewright.model.stock import stock


class Cluster(pulumi.ComponentResource):
    """Kubernetes on the hosts that `config` lists.

    `config` has the keys of `cluster.yaml`. Its text values may be other resources' outputs, but for the nodes' names
    and the settings that decide which resources there are. `secrets` are values in it to keep out of previews and
    state wherever they are rendered; secret outputs need not be listed.
    """

    kubeconfig: pulumi.Output[str]
    endpoint: pulumi.Output[str]
    nodes: pulumi.Output[dict[str, dict[str, str]]]
    certificates_expire: pulumi.Output[str]
    user_data: dict[str, pulumi.Output[str]]
    """Secret. For each pool, the cloud-init user data with which a blank VM joins it."""
    workers: dict[str, Worker]
    """Every node, masters too, by name."""

    def __init__(
        self,
        name: str,
        config: ClusterConfig | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
        *,
        secrets: Sequence[str] = (),
    ) -> None:
        try:
            design = Design(name, config, list(secrets))
            super().__init__("kubewright:index:Cluster", name, None, opts)
            release = design.draft.release
            for caution in cautions(release.versions | release.network_versions):
                pulumi.log.warn(caution, self)
            build = self._join if design.draft.config.join else self._build
            build(Scope(name, design, self), design.draft)
        except InputError as error:
            raise pulumi.RunError(str(error)) from None

    def _build(self, scope: Scope, draft: Blueprint) -> None:
        for warning in warnings(draft.config):
            pulumi.log.warn(warning, self)
        if pulled := pulled_from_upstream(draft):
            advice = "Hosts without internet need 'kubewright assets fetch' first"
            pulumi.log.warn(f"neither bundled nor in a mirror: {', '.join(pulled)}. {advice}", self)
        authority = CertificateAuthority(scope, self)
        preflight = scope.declare(Preflight, scope.name, self, _preflight, reaches=lambda it: it.config.nodes)

        nodes = self.workers = {name: Worker(scope, self, name) for name in sorted(draft.nodes)}
        masters = [nodes[node.name].claim_host([preflight]) for node in draft.masters]
        for node in draft.config.workers:
            # After the masters' claims, so that a destroy resets workers first, and etcd's hosts last.
            nodes[node.name].claim_host([preflight, *masters])

        etcd = Etcd(scope, self, authority.only("etcd"), masters)
        control_plane = ControlPlane(scope, self, authority.keyring, [etcd.members])
        node_keys = authority.only("kubernetes")
        first = [nodes[node.name].install(node_keys, [control_plane.masters]) for node in draft.masters]
        # Changes roll through the masters first. A new cluster has nothing to roll.
        turn: After = [control_plane.masters, authority.unless_new(first)]
        units = [*first, *(nodes[node.name].install(node_keys, turn) for node in draft.config.workers)]
        cni = Cni(scope, self, [control_plane.access, *units])
        early = declare_addons(scope, self, [control_plane.access, *units], before_dns=True)
        # The CNI may be waiting for a cloud controller, and that for the labels which joining sets.
        members = [node.join([control_plane.access, *([] if early else cni.resources)]) for node in nodes.values()]
        dns = Dns(scope, self, [*members, *cni.resources, *early])
        last: list[pulumi.Resource] = [dns.manifests, *declare_addons(scope, self, [dns.manifests], before_dns=False)]
        joining = Joining(scope, self, node_keys, [control_plane.access]) if draft.config.takes_self_joined else None
        last += joining.resources if joining else []
        last += authority.finish_stage(list(last))
        guard = scope.declare(Guard, scope.name, self, after=last, protect=draft.config.protect or None)

        self.kubeconfig = outputs.kubeconfig(scope.design, authority.keyring, control_plane.masters.issued, guard)
        self.endpoint = outputs.endpoint(scope.design)
        self.nodes = outputs.nodes(scope.design)
        self.certificates_expire = outputs.expiry([etcd.members, control_plane.masters, *units])
        self.user_data = {name: pool.user_data(guard) for name, pool in (joining.pools if joining else {}).items()}
        # The CLI reads these from state.
        self.register_outputs({"kubeconfig": self.kubeconfig, "verify": outputs.verify(scope.design)})

    def _join(self, scope: Scope, draft: Blueprint) -> None:
        """Workers only, for somebody else's cluster. The authorities give the stack its id, and sign nothing."""
        CertificateAuthority(scope, self)
        preflight = scope.declare(Preflight, scope.name, self, _preflight, reaches=lambda it: it.config.nodes)
        nodes = {name: ForeignWorker(scope, self, name) for name in sorted(draft.nodes)}
        for node in nodes.values():
            node.install(node.introduce([node.claim_host([preflight])]), [])
        members = [preflight, *(node.join([]) for node in nodes.values())]
        scope.declare(Guard, scope.name, self, after=members, protect=draft.config.protect or None)

        self.workers, self.user_data = dict(nodes), {}
        self.kubeconfig = self.certificates_expire = pulumi.Output.from_input("")
        self.endpoint, self.nodes = outputs.endpoint(scope.design), outputs.nodes(scope.design)
        self.register_outputs({})


def _preflight(blueprint: Blueprint) -> props.Preflight:
    config = blueprint.config
    return props.Preflight(
        nodes=candidates(config),
        requirements=requirements(config, blueprint.release),
        fixed=fixed_settings(blueprint),
        stock=stock(config, blueprint.release),
        entrance=entrance(blueprint),
        foreign=foreign(config),
        token=token(config),
    )
