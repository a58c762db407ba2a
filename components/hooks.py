"""One node's hooks, as pulumi-command resources. That package is imported only where there is a hook."""

from collections.abc import Callable
from typing import Any

import pulumi

from kubewright.components import connection
from kubewright.components.design import Design, refusing
from kubewright.components.inputs import to_input
from kubewright.components.resources import Managed
from kubewright.model.errors import InputError
from kubewright.model.hooks import Hook, Role, Stage
from kubewright.model.marks import Secret, track
from kubewright.model.render.blueprint import Blueprint
from kubewright.model.render.hook import COMMAND, standard_input, sudo_password
from kubewright.model.ssh import Connection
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
        def reachable(blueprint: Blueprint) -> Connection:
            login = blueprint.config.connection(blueprint.nodes[self._node])
            connection.refuse_unreachable(login)
            return login

        def build(blueprint: Blueprint, host_keys: dict[str, str] | None) -> Any:
            return connection.arguments(reachable(blueprint), host_keys or {})

        # Also in a preview that does not know the host's key.
        self._design.value(lambda blueprint: bool(track(lambda: reachable(blueprint))))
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
        def build(blueprint: Blueprint, claim: str | None) -> Any:
            node, role = blueprint.nodes[self._node], _role(blueprint, self._node)
            hook = next(one for one in hooks_of(blueprint, self._node, stage) if one.name == name)
            password = sudo_password(blueprint.config.connection(node).ssh)
            quiet = hook.secret or any(isinstance(hook.stored(key), Secret) for key in ("run", "env"))
            text = standard_input(hook, stage, node, role, claim=claim or "", password=password, quiet=quiet)
            return Secret(text) if quiet or password else text

        return self._from(self._claim.id, build)

    def _from(self, output: pulumi.Output[Any], build: Callable[[Blueprint, Any], Any]) -> pulumi.Output[Any]:
        """A value made of one of the claim's outputs and the final config."""

        def later(value: Any) -> Any:
            with refusing():
                return self._design.value(lambda blueprint: to_input(track(lambda: build(blueprint, value))))

        return output.apply(later)
