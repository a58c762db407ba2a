"""Takes a node out of the cluster where no resource in state will: a run that was killed records nothing."""

from kubewright.model.host.state import HostState, Unit
from kubewright.providers.resources.etcd.voters import leave_etcd
from kubewright.providers.resources.membership import delete_node, drain_for_removal
from kubewright.providers.runtime.kind import ClaimStep
from kubewright.remote.host import sh
from kubewright.remote.host.call import command
from kubewright.remote.host.observe import observe


async def leave_cluster(step: ClaimStep) -> None:
    """Before the reset. A destroy must not need the cluster, and a host of etcd has its EtcdHost."""
    name = step.new.node
    if not step.session.is_up or step.new.etcd_only:
        return
    # The reset leaves any other host alone.
    if f"id={step.id}" not in (await step.any_host(name).run("remove", sh.claim.show_claim())).splitlines():
        return
    await _leave_api(step, name)
    await leave_etcd(step, name)


async def _leave_api(step: ClaimStep, name: str) -> None:
    """A Membership disables the kubelet as it goes, so after one the API need not answer."""
    host, api = step.host(name), step.api()
    seen = await observe(host, "node", HostState(units={"kubelet": Unit(needs=[])}))
    if not (seen.own_paths and seen.units["kubelet"].enabled and await api.get("node", name)):
        return
    await drain_for_removal(step, name)
    # It stays enabled, so that the next run comes here again if the Node is not deleted.
    await host.run("stop the kubelet", command("systemctl", "stop", "kubelet.service"))
    await delete_node(api, name)
