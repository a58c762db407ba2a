"""The etcd cluster. The order of its changes is in `rollout.py`."""

import asyncio
from pathlib import Path
from typing import Any

from kubewright.model.host.drift import Drift, Found
from kubewright.model.roles import Role
from kubewright.model.state import props, status
from kubewright.providers import decisions
from kubewright.providers.resources.etcd.rollout import Rollout
from kubewright.providers.resources.hosts import HostsKind
from kubewright.providers.runtime.kind import EtcdStep
from kubewright.remote.etcd import Member, restore_order
from kubewright.remote.status import etcd_status


class Etcd(HostsKind[props.Etcd, status.Etcd]):
    part = "etcd"

    def is_asked_for(self, olds: dict[str, Any]) -> bool:
        return restore_order(olds["cluster"]) is not None

    async def read(self, step: EtcdStep) -> dict[str, Any]:
        """A member in a crash loop may be running when its unit is looked at, so etcd itself is asked too."""
        new = step.new
        members = [Member(step.host(name), new.addresses[name], new.data_dir) for name in sorted(new.hosts)]
        found, report = await asyncio.gather(super().read(step), etcd_status(members))
        drift = [Drift(Found.ETCD_ALARM, alarm.value) for alarm in report["alarms"]]
        for member in report["members"]:
            if damage := member["damage"]:
                drift.append(Drift(Found.ETCD_DAMAGED, damage.value, host=member["name"]))
            if member["name"] not in new.hosts:
                # A learner that never started goes by its address, which may be secret.
                drift.append(Drift(Found.ETCD_STRAY, "a learner" if member["learner"] else member["name"]))
        if report["disagreeing"]:
            drift.append(Drift(Found.ETCD_DISAGREES, " and ".join(report["disagreeing"])))
        return {**found, "drift": sorted({*found["drift"], *drift}, key=str)}

    async def apply(self, step: EtcdStep) -> None:
        # Until a departing member is out, it must be remembered: after a failure, `old` no longer names it.
        departing = step.secrets.pop("departing", {})
        if old := step.old:
            for name in decisions.leaving(old, step.new):
                departing[name] = {"connection": old.connections[name], "address": old.addresses[name]}
                if old.masters:
                    departing[name]["role"] = Role.ETCD.value
        departing = {name: member for name, member in departing.items() if name not in step.new.hosts}
        for name in departing.keys() & step.new.masters.keys():
            departing[name] = departing[name] | {"connection": step.new.connections[name]}
        if departing:
            step.secrets["departing"] = departing
        if step.old:
            # A new or reinstalled master was blank when this run began, and may soon be the only one.
            await step.session.pass_fence(step.new.cluster, again=True)
        rollout = Rollout(step, departing, self.stage_all)
        if order := restore_order(step.new.cluster):
            await rollout.restore(Path(order["snapshot"]), force=order["force"])
        else:
            await rollout.run()
        step.secrets.pop("departing", None)
        step.status.running = {"etcd": step.new.versions["etcd"]}
        step.status.settled, step.status.saved = step.new.versions["etcd"], step.new.versions
