"""A node as the API knows it: its labels and taints. Deleting it drains the node, then deletes the Node."""

import json
from contextlib import suppress
from typing import Any

from kubewright.config.schema.ssh import Connection
from kubewright.model.errors import NodeError
from kubewright.model.host.drift import Drift, Found
from kubewright.model.kubernetes.abandoned import Abandoned
from kubewright.model.kubernetes.objects import condition, is_ready, taint_object
from kubewright.model.render.node import MASTER_ROLE
from kubewright.model.state import props, status
from kubewright.providers import decisions
from kubewright.providers.runtime.kind import Kind, MembershipStep, Step
from kubewright.providers.runtime.session import is_abandoned, offering_abandon
from kubewright.remote.host.call import command
from kubewright.remote.kubernetes.abandoned import keep_out, let_in
from kubewright.remote.kubernetes.api import Api
from kubewright.remote.kubernetes.drain import CORDONED, drain, uncordon
from kubewright.remote.kubernetes.rollout import PullWatch, explain, network_pods
from kubewright.remote.together import attempts

_NUDGE_AFTER = 10
_LOOK_AT_PODS_AFTER = 5


def node_patch(node: dict[str, Any], new: props.Membership, labels: list[str], taints: list[str]) -> dict[str, Any]:
    """`labels` and `taints` are those that we may have set before. Any others are not ours to remove."""

    def slot(taint: dict[str, str]) -> tuple[str, str]:
        return taint["key"], taint["effect"]

    held = node["metadata"].get("labels", {})
    wanted = dict.fromkeys(labels) | new.labels
    patch: dict[str, Any] = {}
    if changed := {key: value for key, value in wanted.items() if held.get(key) != value}:
        patch["metadata"] = {"labels": changed}
    present, ours = node["spec"].get("taints", []), [taint_object(taint) for taint in new.taints]
    slots = {slot(taint_object(taint)) for taint in [*taints, *new.taints]}
    kept = [taint for taint in present if slot(taint) not in slots]

    def text(taint: dict[str, str]) -> tuple[str, str, str]:
        return (*slot(taint), taint.get("value", ""))

    if sorted(map(text, present)) != sorted(map(text, [*kept, *ours])):
        # Taints are one list, so it must not have changed since it was read.
        patch.setdefault("metadata", {})["resourceVersion"] = node["metadata"]["resourceVersion"]
        patch["spec"] = {"taints": [*kept, *ours]}
    return patch


class Membership(Kind[props.Membership, status.Membership]):
    keeps_abandoned_out = True
    """It takes an admission policy, which is not ours to add to somebody else's cluster."""

    def api(self, step: MembershipStep) -> Api:
        return step.api()

    async def apply(self, step: MembershipStep) -> None:
        new, api = step.new, self.api(step)
        labels = step.status.labels = sorted({*step.status.labels, *new.labels})
        taints = step.status.taints = sorted({*step.status.taints, *new.taints})
        while True:
            node = await self._registered(step)
            if not (patch := node_patch(node, new, labels, taints)) or await api.patch_node(new.node, patch):
                break
        step.status.labels, step.status.taints = sorted(new.labels), new.taints
        if step.old:
            await uncordon(api, new.node)
        # A node that is down must not keep its labels from being changed.
        if new.await_ready and (step.old is None or step.unfinished or step.old.drift):
            node = await _await_ready(step)
            if new.network_agent:
                await _await_network_agent(step)
        if ranges := node["spec"].get("podCIDRs"):
            step.status.pod_ranges = ranges

    async def _bring_back(self, step: MembershipStep) -> None:
        """With its old pod range, in which its pods still have their addresses, unless that has been given away."""
        api, name, ranges = step.api(), step.new.node, step.status.pod_ranges
        # A restore may have brought back the policy from a time when this machine was abandoned.
        await let_in(api, name, step.host(name))
        taken = await api.kubectl("list Nodes", "get", "nodes", "-o=jsonpath={.items[*].spec.podCIDRs[*]}")
        if ranges and not {*ranges} & {*taken.split()}:
            spec = {"podCIDR": ranges[0], "podCIDRs": ranges, "taints": list(map(taint_object, step.new.taints))}
            node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec}
            # It fails where the kubelet has registered in the meantime.
            await api.attempt(f"create Node {name}", "create", "--filename=-", stdin=json.dumps(node))
        await restart_kubelet(step)

    async def _registered(self, step: MembershipStep) -> dict[str, Any]:
        name, api, nudged = step.new.node, self.api(step), False
        if decisions.brings_node_back(step.old) and not await api.get("node", name):
            await self._bring_back(step)
        async for waited in attempts(step.limit("node")):
            if node := await api.get("node", name):
                return node
            step.call.say(f"{name}: waiting for the kubelet to register")
            if waited > _NUDGE_AFTER and not nudged:
                nudged = True
                if self.keeps_abandoned_out:
                    await let_in(api, name, step.host(name))
                await restart_kubelet(step)
        cause = f"the kubelet has not registered after {step.limit('node')}s"
        advice = "check that this node reaches the masters' API port, or raise timeouts.node"
        raise NodeError(name, "join", cause, advice, await _kubelet_log(step, name))

    async def read(self, step: MembershipStep) -> dict[str, Any]:
        node = await self.api(step).get("node", step.new.node)
        if not node:
            return {"drift": [Drift(Found.NODE_DELETED)]}
        patch = node_patch(node, step.new, [], [])
        drift = [Drift(Found.LABEL_CHANGED, key) for key in patch.get("metadata", {}).get("labels", {})]
        if "spec" in patch:
            drift.append(Drift(Found.TAINTS_CHANGED))
        if CORDONED in node["metadata"].get("annotations", {}):
            drift.append(Drift(Found.CORDONED))
        return {"drift": drift}

    async def delete(self, step: MembershipStep) -> None:
        name, api = step.new.node, step.api()
        if not is_abandoned(name):
            await drain_for_removal(step, name)
            await _disable_kubelet(step)
        elif self.keeps_abandoned_out:
            host = Connection.load(step.new.connections[name]).host
            machine = Abandoned.of(name, host, MASTER_ROLE in step.new.labels, await api.get("node", name))
            await keep_out(api, machine)
            step.call.warn(f"{name} can no longer register. If its machine comes back, {machine.advice}")
        await delete_node(api, name)


async def drain_for_removal(step: Step[Any, Any], name: str) -> None:
    api, settings = step.api(), step.session.settings
    # Deleting the Node starts its pods elsewhere. If it is only cut off, they would then run twice.
    with offering_abandon(name, "remove"):
        await step.any_host(name).run("remove")
    node = await api.get("node", name)
    if node and condition(node, "Ready").get("status") != "Unknown":
        async with step.session.gate.passing(name):
            step.call.say(f"{name}: draining")
            await drain(api, name, step.limit("drain"), force=settings.drain_force, warn=step.call.warn)


async def delete_node(api: Api, name: str) -> None:
    await api.kubectl(f"delete Node {name}", "delete", "node", name, "--ignore-not-found")


async def restart_kubelet(step: MembershipStep) -> None:
    """A kubelet registers only as it starts, so a Node that was deleted needs this to come back."""
    calls = (command("systemctl", verb, "--quiet", "kubelet.service") for verb in ("enable", "restart"))
    await step.host(step.new.node).run("restart the kubelet", *calls)


async def _disable_kubelet(step: MembershipStep) -> None:
    """One that is still starting, or that starts again before the reset, would bring its deleted Node back."""
    # The reset reports a host that is blank, or somebody else's, or out of reach.
    with suppress(NodeError):
        call = command("systemctl", "disable", "--now", "--quiet", "kubelet.service")
        await step.host(step.new.node).run("stop the kubelet", call)


async def _await_ready(step: MembershipStep) -> dict[str, Any]:
    name = step.new.node
    reason, pods, pulls = "", list[dict[str, Any]](), PullWatch(step.api(), "wait for Ready")
    async for waited in attempts(step.limit("network")):
        node = await step.api().get("node", name)
        if is_ready(node):
            return node
        if waited > _LOOK_AT_PODS_AFTER:
            await pulls.check(pods := await network_pods(step.api(), name))
        said = condition(node, "Ready").get("message", "the Node has no status")
        if said != reason:
            step.call.say(f"{name}: waiting for it to be Ready: {said}")
        reason = said
    reason = "; ".join([reason, *[await explain(step.api(), pod) for pod in pods]])
    cause = f"not Ready after {step.limit('network')}s: {reason}"
    advice = f"see 'kubectl describe node {name}', or raise timeouts.network"
    raise NodeError(name, "wait for Ready", cause, advice, await _kubelet_log(step, name))


async def _await_network_agent(step: MembershipStep) -> None:
    """A Node is Ready once the agent's first container has written a CNI config, which is before the network works."""
    name, agent, api, limit = step.new.node, step.new.network_agent, step.api(), step.limit("network")
    pods, pulls = list[dict[str, Any]](), PullWatch(api, "wait for the pod network")
    step.call.say(f"{name}: waiting for {agent} to be ready")
    async for _ in attempts(limit, 0.5):
        if not (pods := await network_pods(api, name, agent)):
            return
        await pulls.check(pods)
    pod = pods[0]["metadata"]
    advice = f"see 'kubectl logs -n {pod['namespace']} {pod['name']}', or raise timeouts.network"
    cause = f"{agent} is not ready after {limit}s"
    raise NodeError(name, "wait for the pod network", cause, advice, await explain(api, pods[0]))


async def _kubelet_log(step: MembershipStep, name: str) -> str:
    log = await step.host(name).run("read the log", command("journalctl", "-u", "kubelet", "-n", "8", "-o", "cat"))
    return "\n".join(line[:400] for line in log.splitlines())
