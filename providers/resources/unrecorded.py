"""Takes a node out of the cluster where no resource in state will: a run that was killed records nothing."""

from kubewright.model.host.state import HostState
from kubewright.providers.resources.etcd.voters import leave_etcd
from kubewright.providers.resources.membership import remove_node
from kubewright.providers.runtime.kind import ClaimStep
from kubewright.remote.host import sh
from kubewright.remote.host.observe import observe


async def leave_cluster(step: ClaimStep) -> None:
    """Before the reset. A destroy must not need the cluster, and a host of etcd has its EtcdHost."""
    name = step.new.node
    if not step.session.is_up or step.new.etcd_only:
        return
    # The reset leaves any other host alone.
    if f"id={step.id}" not in (await step.any_host(name).run("remove", sh.claim.show_claim())).splitlines():
        return
    if (await observe(step.host(name), "node", HostState())).own_paths and await step.api().get("node", name):
        await remove_node(step, name)
    await leave_etcd(step, name)
