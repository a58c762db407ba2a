"""A node's preparation, runtime, kubelet and kube-proxy."""

from contextlib import suppress
from typing import Any

from kubewright.model.errors import NodeError
from kubewright.model.host import paths
from kubewright.model.host.drift import Drift, Found
from kubewright.model.host.state import HostState
from kubewright.model.pki import rotation
from kubewright.model.roles import Role
from kubewright.model.state import props, status
from kubewright.providers import decisions
from kubewright.providers.resources.etcd.voters import refuse_if_voter
from kubewright.providers.resources.hosts import HostsKind, plan
from kubewright.providers.resources.node.rollout import lift_cordon, roll
from kubewright.providers.runtime.kind import NodeStep
from kubewright.providers.runtime.session import is_abandoned, offering_abandon
from kubewright.remote.host import sh
from kubewright.remote.host.observe import observe
from kubewright.remote.kubernetes.rotation import pods_with_stale_tokens
from kubewright.remote.together import attempts

_STILL_VOTES = {
    Role.WORKER: "list it under masters and run 'pulumi up'. To make it a worker, move it back after that",
    Role.MASTER: "run 'pulumi up --refresh', which takes it out of etcd first",
}


class Node(HostsKind[props.Node, status.Node]):
    part = "node"

    async def apply(self, step: NodeStep) -> None:
        with step.session.converging_a_node():
            await self._converge(step)

    async def read(self, step: NodeStep) -> dict[str, Any]:
        """A promotion or a move of etcd that fails and is taken back changes no property here, yet leaves files."""
        found, (name,) = await super().read(step), step.new.hosts
        with suppress(NodeError):
            if left := await self._left_behind(step, name):
                found["drift"] = sorted({*found["drift"], Drift(left, host=name)}, key=str)
        return found

    async def glance(self, step: NodeStep) -> list[Drift]:
        return [Drift(Found.NOT_COMPARED, host=name) for name in step.new.hosts]

    async def _left_behind(self, step: NodeStep, name: str) -> Found | None:
        if step.new.separate_etcd:
            return Found.ETCD_LEFT if (await observe(step.host(name), "etcd", HostState())).own_paths else None
        if step.new.role is Role.WORKER:
            return Found.MASTER_LEFT if (await observe(step.host(name), self.part, HostState())).shared_paths else None
        return None

    async def _converge(self, step: NodeStep) -> None:
        (name,) = step.new.hosts
        former = decisions.former_parts(step.new)
        step.status.stripping = decisions.strips(step.old, step.new, step.status)
        if step.old and former and step.new.etcd_folders:
            await refuse_if_voter(step, name, step.new.etcd_folders[0], _STILL_VOTES[step.new.role])
        convergence = await plan(step, name, self.part)
        # A node may be put back after a removal that stopped half way, and with other hooks or none.
        if convergence.seen.leaving and (step.old is None or step.unfinished):
            await step.host(name).run("visit", sh.claim.unmark_leaving())
        await convergence.stage()
        # Before its turn: another node may be drained first, and its pods need somewhere to go.
        if step.old and step.new.role.runs_kubelet and (step.unfinished or step.old.versions != step.new.versions):
            await lift_cordon(step, name)
        if convergence.disturbs:
            step.call.say(f"{name}: waiting for its turn")
            async with step.session.gate.passing(name, step.new.role):
                await roll(step, convergence)
        else:
            await convergence.apply()
        if step.old and rotation.SERVICE_ACCOUNT_KEY in step.new.rotation:
            await self._await_new_tokens(step, name, convergence.files[paths.TOKEN_SIGNER].content or b"")
        if step.status.stripping:
            await self._strip(step, name, former)
            step.status.stripping = False
        elif former and convergence.seen.shared_paths and (left := await self._left_behind(step, name)):
            step.call.warn(f"{name}: {left.value}. 'pulumi up --refresh' removes them")

    async def delete(self, step: NodeStep) -> None:
        """Marks the host as leaving. Without that mark, its beforeRemoval hooks do nothing.

        Pulumi deletes a hook's resource also when only the hook has left the config. A Node is deleted before its
        hooks, and only with the node.
        """
        if not step.new.removal_hooks:
            return
        (name,) = step.new.hosts
        if is_abandoned(name):
            advice = "if one fails to connect, run 'pulumi state delete' on its URN, then the command again"
            step.call.warn(f"{name} was abandoned, so its beforeRemoval hooks do nothing; {advice}")
            return
        with offering_abandon(name, "remove"):
            await step.any_host(name).run("remove", sh.claim.mark_leaving(step.new.cluster, name))

    async def _await_new_tokens(self, step: NodeStep, name: str, signer: bytes) -> None:
        async for _ in attempts(step.limit("unit"), 1):
            stale = await pods_with_stale_tokens(step.host(name), step.new.kubelet_dir, signer.decode().strip())
            if not stale:
                return
            step.call.say(f"{name}: waiting for {len(stale)} pods to get new tokens")
        cause = f"the pods with these uids still have tokens from the other key: {', '.join(stale)}"
        raise NodeError(name, "renew tokens", cause, "delete those pods, then run 'pulumi up' again")

    async def _strip(self, step: NodeStep, name: str, parts: list[str]) -> None:
        """The data goes first, since a refresh finds only the parts. And last, for a snapshot that was under way."""
        forget = sh.etcd.forget_data(*step.new.etcd_folders)
        # A member that was removed while we had no login to it still has its data in place.
        stand_down = [sh.etcd.stand_down(folder, paths.ETCD_JOIN) for folder in step.new.etcd_folders[:1]]
        await step.host(name).run("delete etcd's data", *stand_down, forget)
        for part in parts:
            convergence = await plan(step, name, part, HostState())
            await convergence.stage()
            await convergence.apply(reversible=False)
        await step.host(name).run("delete etcd's data", forget)
