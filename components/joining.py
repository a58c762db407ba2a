"""What lets nodes join by themselves. A cluster with neither `pools` nor `selfJoin.kubeadm` has none of it."""

import pulumi

from kubewright.components.manifests import inline
from kubewright.components.resources import Managed, Manifests, PoolSecrets, Ticket
from kubewright.components.scope import After, Component, Scope
from kubewright.model import props, rotation
from kubewright.model.fields import seconds
from kubewright.model.marks import derive
from kubewright.model.render import joining, kubeadm
from kubewright.model.render import pool as rendering
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.containerd import proxy_variables
from kubewright.model.requirements import pool_setup
from kubewright.model.subnets import self_join_ranges


class Joining(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, keyring: pulumi.Output[str], after: After) -> None:
        self._register("kubewright:index:Joining", scope.name, scope, parent)
        config = scope.design.draft.config
        keys = keyring if config.self_join.kubeadm else None
        self.rules = scope.declare(Manifests, f"{scope.name}-joining", self, _rules, keyring=keys, after=after)
        self.pools = {name: Pool(scope, self, name, keyring, [self.rules]) for name in sorted(config.pools)}
        self.resources: list[Managed] = [self.rules, *(pool.secrets for pool in self.pools.values())]
        self.register_outputs({})


def _rules(blueprint: Blueprint) -> props.Manifests:
    if not blueprint.config.self_join.kubeadm:
        return props.Manifests(objects=derive(lambda: inline(joining.objects(blueprint))))
    return props.Manifests(
        objects=derive(lambda: inline([*joining.objects(blueprint), *kubeadm.objects(blueprint)])),
        cluster_info=derive(lambda: blueprint.entry_points[0]),
        rotation=blueprint.config.rotation.overlapping(rotation.KUBERNETES_CA),
    )


class Pool(Component):
    def __init__(
        self, scope: Scope, parent: pulumi.Resource, name: str, keyring: pulumi.Output[str], after: After
    ) -> None:
        label = f"{scope.name}/pool/{name}"
        self._register("kubewright:index:Pool", label, scope, parent)

        def ticket(blueprint: Blueprint) -> props.Ticket:
            return props.Ticket(
                pool=name,
                revision=blueprint.config.pools[name].stored("revision"),
                settings=derive(lambda: rendering.settings(blueprint, name)),
                servers=derive(lambda: blueprint.entry_points),
            )

        def secrets(blueprint: Blueprint) -> props.Pool:
            config = blueprint.config
            return props.Pool.model_construct(
                hosts={name: derive(lambda: rendering.member_state(blueprint, name))},
                cluster_name=derive(lambda: blueprint.name),
                server=derive(lambda: blueprint.pool_api),
                ranges=derive(lambda: self_join_ranges(config)),
                dual_stack=derive(lambda: config.network.dual_stack),
                follows="" if config.api.has_front else config.api.stored("name"),
                file_server=config.downloads.stored("file_server") or "",
                kubelet_dir=config.data_dirs.stored("kubelet"),
                setup=derive(lambda: pool_setup(blueprint)),
                proxy=derive(lambda: proxy_variables(config)),
                lifetime=derive(lambda: seconds(config.pools[name].token_lifetime)),
                rotation=config.rotation.overlapping(rotation.KUBERNETES_CA),
            )

        self.ticket = scope.declare(Ticket, label, self, ticket, keyring=keyring, after=after)
        token: pulumi.Output[str] = self.ticket.secrets.apply(lambda held: (held or {}).get("token", ""))
        token = pulumi.Output.secret(token)
        self.secrets = scope.declare(PoolSecrets, label, self, secrets, keyring=keyring, token=token, after=after)
        self.register_outputs({})

    def user_data(self, last: Managed) -> pulumi.Output[str]:
        """It depends on the last resource, so that a VM is made after the cluster works, and deleted before."""
        # A resource that `--target` left out has no outputs.
        both = pulumi.Output.all(self.ticket.secrets, last.id)
        return pulumi.Output.secret(both.apply(lambda values: (values[0] or {}).get("userData", "")))
