"""A node's preparation, runtime, kubelet and kube-proxy."""

from kubewright.model import props
from kubewright.model.hoststate import HostState
from kubewright.providers import controlplane, etcd
from kubewright.providers.hosts import HostsKind, plan
from kubewright.providers.kind import Step


class Node(HostsKind[props.Node]):
    schema = props.Node
    part = "node"

    async def apply(self, step: Step[props.Node]) -> None:
        ((name, convergence),) = (await self.stage_all(step)).items()
        if convergence.disturbs:
            step.call.say(f"{name}: waiting for its turn")
            async with step.session.gate.passing(name, master=step.new.master):
                await convergence.apply()
        else:
            await convergence.apply()
        if step.old and not step.new.master:
            await self._demote(step, name)

    async def _demote(self, step: Step[props.Node], name: str) -> None:
        """Judged by what the host holds, since `old` may be a demotion that failed."""
        for part in (controlplane.PART, etcd.PART):
            convergence = await plan(step, name, part, HostState())
            await convergence.stage()
            await convergence.apply(reversible=False)
        await step.host(name).run("delete etcd's data", [("forget_data", *step.new.etcd_folders)], script="etcd")


KIND = Node()
