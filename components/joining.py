"""What lets nodes join by themselves. A cluster with neither `pools` nor `selfJoin.kubeadm` has none of it."""

import pulumi

from kubewright.components.manifests import inline
from kubewright.components.resources import After, Component, Managed, Manifests, PoolSecrets, Scope, Ticket
from kubewright.model import props, rotation
from kubewright.model.fields import seconds
from kubewright.model.render import joining, kubeadm
from kubewright.model.render import pool as rendering
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.containerd import proxy_variables
from kubewright.model.requirements import pool_setup
from kubewright.model.subnets import self_join_ranges


class Joining(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, keyring: pulumi.Output[str], after: After) -> None:
        super().__init__(scope.name, parent)
        config = scope.design.draft.config
        keys = keyring if config.self_join.kubeadm else None
        self.rules = scope.declare(Manifests, f"{scope.name}-joining", self, _rules, keyring=keys, after=after)
        self.pools = {name: Pool(scope, self, name, keyring, [self.rules]) for name in sorted(config.pools)}
        self.resources: list[Managed] = [self.rules, *(pool.secrets for pool in self.pools.values())]
        self.register_outputs({})


def _rules(blueprint: Blueprint) -> props.Manifests:
    if not blueprint.config.self_join.kubeadm:
        return props.Manifests(objects=inline(joining.objects(blueprint)))
    return props.Manifests(
        objects=inline([*joining.objects(blueprint), *kubeadm.objects(blueprint)]),
        cluster_info=blueprint.entry_points[0],
        rotation=blueprint.config.rotation.overlapping(rotation.KUBERNETES_CA),
    )


class Pool(Component):
    def __init__(
        self, scope: Scope, parent: pulumi.Resource, name: str, keyring: pulumi.Output[str], after: After
    ) -> None:
        label = f"{scope.name}/pool/{name}"
        super().__init__(label, parent)

        def ticket(blueprint: Blueprint) -> props.Ticket:
            revision, settings = blueprint.config.pools[name].revision, rendering.settings(blueprint, name)
            return props.Ticket(pool=name, revision=revision, settings=settings, servers=blueprint.entry_points)

        def secrets(blueprint: Blueprint) -> props.Pool:
            config = blueprint.config
            return props.Pool(
                hosts={name: rendering.member_state(blueprint, name)},
                cluster_name=blueprint.name,
                server=blueprint.pool_api,
                ranges=self_join_ranges(config),
                dual_stack=config.network.dual_stack,
                follows="" if config.api.front else config.api.name,
                file_server=config.downloads.file_server or "",
                kubelet_dir=config.data_dirs.kubelet,
                setup=pool_setup(blueprint),
                proxy=proxy_variables(config),
                lifetime=seconds(config.pools[name].token_lifetime),
                rotation=config.rotation.overlapping(rotation.KUBERNETES_CA),
            )

        self.ticket = scope.declare(Ticket, label, self, ticket, keyring=keyring, after=after)
        token = self.ticket.secrets.apply(lambda held: (held or {}).get("token", ""))
        self.secrets = scope.declare(PoolSecrets, label, self, secrets, keyring=keyring, token=token, after=after)
        self.register_outputs({})

    def user_data(self, last: Managed) -> pulumi.Output[str]:
        """It depends on the last resource, so that a VM is made after the cluster works, and deleted before."""
        # A resource that `--target` left out has no outputs.
        both = pulumi.Output.all(self.ticket.secrets, last.id)
        return pulumi.Output.secret(both.apply(lambda values: (values[0] or {}).get("userData", "")))
