"""The etcd cluster. The order of its changes is in `etcd_rollout.py`."""

from kubewright.model import props
from kubewright.providers.hosts import HostsKind
from kubewright.providers.kind import Step

PART = "etcd"


class Etcd(HostsKind[props.Etcd]):
    schema = props.Etcd
    part = PART

    async def apply(self, step: Step[props.Etcd]) -> None:
        from kubewright.providers.etcd_rollout import Rollout

        # Until a departing member is out, it must be remembered: after a failure, `old` no longer names it.
        departing = step.secrets.pop("departing", {})
        if old := step.old:
            departing |= {
                name: {"connection": old.connections[name], "address": old.addresses[name]} for name in old.hosts
            }
        departing = {name: member for name, member in departing.items() if name not in step.new.hosts}
        if departing:
            step.secrets["departing"] = departing
        await Rollout(step, departing).run(self.stage_all)
        step.secrets.pop("departing", None)


KIND = Etcd()
