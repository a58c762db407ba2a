"""Kubernetes objects, applied server-side."""

from kubewright.model import props
from kubewright.model.errors import NodeError
from kubewright.providers.kind import Kind, Step
from kubewright.remote.together import attempts


class Manifests(Kind[props.Manifests]):
    schema = props.Manifests

    async def apply(self, step: Step[props.Manifests]) -> None:
        new, api = step.new, step.api(break_glass=step.new.break_glass)
        text = "---\n".join(new.objects.values())
        arguments = ("apply", "--server-side", "--force-conflicts", "--field-manager=kubewright", "--filename=-")
        await api.kubectl("apply manifests", *arguments, stdin=text)
        for name in new.objects if new.limit else []:
            kind, namespace, item = name.split("/")
            if kind in ("Deployment", "DaemonSet"):
                limit = step.limit(new.limit)
                step.call.say(f"waiting for {name}")
                wait = ("rollout", "status", f"--namespace={namespace}", f"{kind}/{item}", f"--timeout={limit}s")
                await api.kubectl(f"wait for {name}", *wait, timeout=limit + 60)
        if new.dns:
            await self._await_answer(step, new.dns)

    async def _await_answer(self, step: Step[props.Manifests], query: props.DnsQuery) -> None:
        step.call.say(f"waiting for {query.server} to answer")
        host = await step.api().master()
        async for _ in attempts(step.limit("dns"), 0.2):
            if await step.api().resolves(query.server, query.name):
                return
        cause = f"{query.server} does not answer for {query.name} after {step.limit('dns')}s, though its pods are ready"
        raise NodeError(host.name, "ask DNS", cause, "check that traffic to the pod range passes between the nodes")


KIND = Manifests()
