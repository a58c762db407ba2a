"""The whole cluster, in the order that it is built. A destroy goes the other way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import pulumi

from kubewright.components import outputs, warnings
from kubewright.components.addon import Addon, declare_addons
from kubewright.components.args import ClusterArgs
from kubewright.components.authority import CertificateAuthority, ClusterAuthority
from kubewright.components.builtin_addons import declare_builtin_addons
from kubewright.components.factory import After, ResourceFactory
from kubewright.components.generation import declare_generation, declare_guard
from kubewright.components.inputs import ClusterInputs, refusing
from kubewright.components.joining import Joining
from kubewright.components.manifests import Cni, Dns
from kubewright.components.marks import detached
from kubewright.components.masters import ControlPlane, Etcd
from kubewright.components.preflight import declare_preflight
from kubewright.components.resources import Guard, Managed
from kubewright.components.template import declare_template
from kubewright.components.worker import ListedEtcdHost, ListedWorker, Worker
from kubewright.config.marks import Secret
from kubewright.config.schema.cluster import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.model.kubernetes.objects import key
from kubewright.model.spec import ClusterSpec


class NotValidClusterArgs:
    """No value has this type, so a mapping of it takes only one of Any, as from a YAML file, and no misspelt literal.

    To have mypy name the wrong key, assign the literal to a variable of the type `ClusterArgs`.
    """


@dataclass(frozen=True)
class _BeforeWorker:
    """What each step of a worker that the program declares comes after."""

    check: After
    keyring: pulumi.Output[str] | None = None
    join: After = ()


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
    etcd_hosts: dict[str, Worker]
    """Those that run etcd alone, by name. Each has an `address` and a `connection`."""
    addons: dict[str, Addon]
    # A stack that only joins workers to somebody else's cluster has none of these.
    authority: CertificateAuthority
    etcd: Etcd
    control_plane: ControlPlane
    cni: Cni
    dns: Dns

    @overload
    def __init__(
        self,
        name: str,
        config: ClusterArgs | ClusterConfig,
        opts: pulumi.ResourceOptions | None = None,
        *,
        secrets: Sequence[str] = (),
    ) -> None: ...

    @overload
    def __init__(
        self,
        name: str,
        config: Mapping[str, NotValidClusterArgs],
        opts: pulumi.ResourceOptions | None = None,
        *,
        secrets: Sequence[str] = (),
    ) -> None: ...

    def __init__(
        self,
        name: str,
        config: ClusterConfig | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
        *,
        secrets: Sequence[str] = (),
    ) -> None:
        with refusing():
            inputs = ClusterInputs.of_cluster(name, config, list(secrets))
            super().__init__("kubewright:index:Cluster", name, None, opts)
            inputs.value(lambda spec: warnings.about_cluster(spec, self))
            self._factory = ResourceFactory(name, inputs, self)
            self._own: list[pulumi.Resource] = []
            self._holders: dict[str, str] = {}
            inputs.value(self._hold)
            authority = ClusterAuthority(self._factory, self)
            preflight = declare_preflight(self._factory, self)
            names = sorted(node.name for node in inputs.draft.config.kubernetes_nodes)
            nodes = {node: ListedWorker(self._factory, self, node) for node in names}
            self.workers, self.etcd_hosts = dict(nodes), {}
            if inputs.draft.config.join:
                self._join(authority, preflight, nodes)
            else:
                self._build(authority, preflight, nodes)
            self.endpoint, self.nodes = inputs.output(lambda spec: spec.endpoint), outputs.nodes(inputs)

    def _build(self, authority: ClusterAuthority, preflight: Managed, nodes: Mapping[str, ListedWorker]) -> None:
        factory, config = self._factory, self._factory.inputs.draft.config
        self.authority = authority
        master_nodes = [nodes[node.name] for node in factory.inputs.draft.masters]
        etcd_hosts = [ListedEtcdHost(factory, self, name) for name in sorted(node.name for node in config.etcd)]
        self.etcd_hosts = {host.name: host for host in etcd_hosts}
        generation = declare_generation(factory, self, [preflight])
        node_keys = detached(authority.only("kubernetes"))
        template = declare_template(factory, self, node_keys, [preflight])
        # Saved before any host changes. State does not record that order, so `--target` need not name them.
        checked: After = [preflight, authority.waiting_for([generation, template])]
        for_etcd = [host.claim_for_etcd(checked) for host in etcd_hosts]
        masters = [node.claim_host([*checked, *for_etcd]) for node in master_nodes]
        for node in config.workers:
            # After the masters' claims, so that a destroy resets workers first, and etcd's hosts last.
            nodes[node.name].claim_host([preflight, *masters])

        etcd = self.etcd = Etcd(factory, self, authority.only("etcd"), [template, *for_etcd, *masters])
        control_plane = self.control_plane = ControlPlane(factory, self, authority.keyring, [etcd.members])
        first = [node.install(node_keys, [control_plane.masters]) for node in master_nodes]
        # Changes roll through the masters first. A new cluster has nothing to roll.
        turn: After = [control_plane.masters, authority.waiting_for(first, unless_new=True)]
        units = [*first, *(nodes[node.name].install(node_keys, turn) for node in config.workers)]
        units += [host.install(node_keys, [etcd.members]) for host in etcd_hosts]
        self._before_dns = [control_plane.access, *units]
        cni = self.cni = Cni(factory, self, self._before_dns)
        self.addons = declare_addons(factory, self, self._before_dns, before_dns=True)
        early = [addon.manifests for addon in self.addons.values()]
        # The CNI may be waiting for a cloud controller, and that for the labels which joining sets.
        networked = [control_plane.access, *([] if early else cni.resources)]
        members = [*(node.join(networked) for node in nodes.values()), *(host.finish() for host in etcd_hosts)]
        dns = self.dns = Dns(factory, self, [*members, *cni.resources, *early])
        self._before_addons = [dns.manifests, *declare_builtin_addons(factory, self, [dns.manifests])]
        late = declare_addons(factory, self, self._before_addons, before_dns=False)
        joining = Joining(factory, self, node_keys, [control_plane.access]) if config.takes_self_joined else None
        last = [*self._before_addons, *(addon.manifests for addon in late.values())]
        last += joining.resources if joining else []
        authority.finish_stage(last, self._own)
        guard = declare_guard(factory, self, generation, last)

        self._before_worker = _BeforeWorker(first, node_keys, networked)
        self.addons |= late
        self.kubeconfig = outputs.kubeconfig(factory.inputs, authority.keyring, control_plane.masters.issued, guard)
        self.certificates_expire = outputs.expiry([etcd.members, control_plane.masters, *units])
        self.user_data = {name: pool.user_data(guard) for name, pool in (joining.pools if joining else {}).items()}
        # The CLI reads these from state.
        self.register_outputs({"kubeconfig": self.kubeconfig, "verify": outputs.verify(factory.inputs)})

    def _join(self, authority: ClusterAuthority, preflight: Managed, nodes: Mapping[str, ListedWorker]) -> None:
        """Workers only, for somebody else's cluster. The authorities give the stack its id, and sign nothing."""
        factory, config = self._factory, self._factory.inputs.draft.config
        template = declare_template(factory, self, None, [preflight])
        checked: After = [preflight, authority.waiting_for([template])]
        for node in nodes.values():
            node.claim_host(checked)
            node.install(None, [])
        members = [template, *(node.join([]) for node in nodes.values())]
        factory.declare(Guard, factory.name, self, after=members, protect=config.protect or None)

        self._before_worker = _BeforeWorker(checked)
        self.addons, self.user_data = {}, {}
        self.kubeconfig = self.certificates_expire = pulumi.Output.from_input("")
        self.register_outputs({})

    def _factory_for_worker(self, name: str, args: Mapping[str, Any]) -> ResourceFactory:
        if name in self.workers or name in self.etcd_hosts or args.get("name", name) != name:
            raise InputError(f"Worker {name}: each node needs a name of its own, given as the first argument")
        if self._factory.inputs.draft.config.takes_self_joined:
            raise InputError(
                f"Worker {name}: a node that joins by itself could take this one's name\n"
                "  Next: with pools or selfJoin.kubeadm, list it in the cluster's workers"
            )
        inputs = self._factory.inputs.with_worker(name, args)
        inputs.value(lambda spec: warnings.about_worker(spec, name, self))
        return self._factory.using(inputs)

    def _factory_for_addon(self, name: str, args: Mapping[str, Any]) -> ResourceFactory:
        if name in self.addons:
            raise InputError(f"Addon {name}: each add-on needs a name of its own")
        inputs = self._factory.inputs.with_addon(name, args)
        inputs.value(self._hold)
        return self._factory.using(inputs)

    def _hold(self, spec: ClusterSpec) -> None:
        """Notes which add-on each object belongs to, and refuses one that another add-on has."""
        for addon, marked in spec.addons.items():
            objects = marked.value if isinstance(marked, Secret) else marked
            for item in objects if isinstance(objects, list) else []:
                if (holder := self._holders.setdefault(key(item), addon)) != addon:
                    what = f"a {item['kind']} of its own" if isinstance(marked, Secret) else key(item)
                    raise InputError(f"Addon {addon}: {what} is defined in {holder} too. Keep one of them.")
