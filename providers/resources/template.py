"""What the nodes have in common. It changes no host: `model/state/templates.py` says what it is for."""

from kubewright.model.state import props, status, templates
from kubewright.providers.runtime.kind import Kind, Step


class Template(Kind[props.Template, status.Template]):
    records_failure = False
    is_fenced = False

    async def apply(self, step: Step[props.Template, status.Template]) -> None:
        if step.old:
            old = step.old.plain() | {status.STATUS: step.status.dump()}
            step.status.former = templates.former(old, step.new.plain())
