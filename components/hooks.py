"""One node's hooks, as pulumi-command resources. That package is imported only where there is a hook."""

from collections.abc import Callable
from typing import Any

import pulumi

from kubewright.components import connection
from kubewright.components.design import Design
from kubewright.components.pending import Marks
from kubewright.components.resources import Managed
from kubewright.model.errors import InputError
from kubewright.model.hooks import Hook, Role, Stage
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.hook import COMMAND, standard_input, sudo_password
from kubewright.providers.session import is_abandoned


def hooks_of(blueprint: Blueprint, node: str, stage: Stage) -> list[Hook]:
    return blueprint.config.hooks.of(stage, node, _role(blueprint, node))


def _role(blueprint: Blueprint, node: str) -> Role:
    return "master" if blueprint.is_master(blueprint.nodes[node]) else "worker"


def _command_class() -> Any:
    try:
        from pulumi_command.remote import Command
    except ModuleNotFoundError as error:
        raise InputError(
            f"the config has hooks, and they need pulumi-command: {error}\n"
            "  Next: in the project's virtualenv, install kubewright's 'hooks' extra, or 'pip install pulumi-command'"
        ) from None
    return Command


class NodeHooks:
    def __init__(self, design: Design, parent: pulumi.Resource, label: str, node: str, claim: Managed) -> None:
        self._design, self._parent, self._label, self._node, self._claim = design, parent, label, node, claim

    def connection(self) -> pulumi.Output[Any]:
        draft = self._design.draft
        connection.refuse_unreachable(draft.config.connection(draft.nodes[self._node]))

        def build(blueprint: Blueprint, marks: Marks, host_keys: dict[str, str] | None) -> Any:
            login = blueprint.config.connection(blueprint.nodes[self._node])
            try:
                # Values from other resources' outputs were stand-ins above.
                connection.refuse_unreachable(login)
                return Marks((), marks.has_unknowns).apply(connection.arguments(login, host_keys or {}))
            except InputError as error:
                raise pulumi.RunError(str(error)) from None

        return pulumi.Output.secret(self._from(self._claim.hostKeys, build))

    def declare(self, stage: Stage, after: pulumi.Resource) -> pulumi.Resource:
        """Chains the stage's hooks behind `after`, and returns the end of the chain."""
        hooks, abandoned = hooks_of(self._design.draft, self._node, stage), is_abandoned(self._node)
        at_removal = stage == "beforeRemoval"
        # An update would have to log in. Declared again later, they find on the host that they have run.
        if not hooks or (abandoned and not at_removal):
            return after
        command, login = _command_class(), self.connection()
        # Deletes go against the order of creation.
        for hook in reversed(hooks) if at_removal else hooks:
            after = command(
                f"{self._label}/{stage}/{hook.name}",
                connection=login,
                # With no `update`, a change of any input sends `create` again, and the host says that it is not due.
                create=None if at_removal else COMMAND,
                delete=COMMAND if at_removal else None,
                stdin=self._input(stage, hook.name),
                # sshd refuses variables that AcceptEnv does not list.
                add_previous_output_in_env=False,
                opts=pulumi.ResourceOptions(
                    parent=self._parent,
                    depends_on=[after],
                    retain_on_delete=abandoned or not at_removal,
                    additional_secret_outputs=["stdin", "stdout", "stderr"],
                ),
            )
        return after

    def _input(self, stage: Stage, name: str) -> pulumi.Output[Any]:
        def build(blueprint: Blueprint, marks: Marks, claim: str | None) -> Any:
            node, role = blueprint.nodes[self._node], _role(blueprint, self._node)
            hook = next(one for one in hooks_of(blueprint, self._node, stage) if one.name == name)
            password = sudo_password(blueprint.config.connection(node).ssh)
            marked = any(isinstance(marks.apply(text), pulumi.Output) for text in (hook.run, *hook.env.values()))
            quiet = hook.secret or marked
            text = standard_input(hook, stage, node, role, claim=claim or "", password=password, quiet=quiet)
            return pulumi.Output.secret(marks.apply(text)) if quiet or password else marks.apply(text)

        return self._from(self._claim.id, build)

    def _from(self, output: pulumi.Output[Any], build: Callable[[Blueprint, Marks, Any], Any]) -> pulumi.Output[Any]:
        """A value made of one of the claim's outputs and the final config."""
        return output.apply(lambda value: self._design.value(lambda blueprint, marks: build(blueprint, marks, value)))
