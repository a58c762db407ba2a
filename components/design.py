"""The config as components see it: its shape now, and its values once every output in it has resolved."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pulumi

from kubewright.bundle.addons import load_addons
from kubewright.bundle.inventory import load_release
from kubewright.components import pending
from kubewright.components.pending import KeyPath, Marks
from kubewright.model.config import ClusterConfig
from kubewright.model.errors import InputError
from kubewright.model.reading import parse_config
from kubewright.model.reading.local import registry_cas, with_local_files
from kubewright.model.render.blueprint import Blueprint

T = TypeVar("T")
_LISTS = ("masters", "workers")


class Design:
    def __init__(self, name: str, config: ClusterConfig | Mapping[str, Any], secrets: list[str]) -> None:
        self._name, self._raw = name, config
        self._outputs = {} if isinstance(config, ClusterConfig) else dict(pending.outputs_in(config))
        for path in self._outputs:
            if path[0] in _LISTS and (len(path) < 3 or path[2] == "name"):
                raise InputError(
                    f"{'.'.join(map(str, path))}: the nodes and their names must be plain values, not outputs"
                )
        self._marks = Marks.of(secrets)
        self.draft = self._blueprint(pending.stand_ins(list(self._outputs)))
        """Right about which nodes and resources there are, but not about values that come from outputs."""
        self._by_node: dict[str | None, list[pulumi.Output[Any]]] = {}
        for path, output in self._outputs.items():
            owner = getattr(self.draft.config, str(path[0]))[path[1]].name if path[0] in _LISTS else None
            self._by_node.setdefault(owner, []).append(output)
        self._final = asyncio.ensure_future(self._resolve()) if self._outputs else None

    def _blueprint(self, values: Mapping[KeyPath, Any]) -> Blueprint:
        raw = self._raw
        config = raw if isinstance(raw, ClusterConfig) else parse_config(pending.substitute(raw, values))
        release = load_release(config)
        addons = load_addons(config, release.versions["kubernetes"])
        return Blueprint(config.name or self._name, with_local_files(config), release, addons, registry_cas(config))

    async def _resolve(self) -> tuple[Blueprint, Marks]:
        values, marks = await pending.resolve(self._outputs)
        try:
            return self._blueprint(values), marks + self._marks
        except InputError as error:
            raise pulumi.RunError(str(error)) from None

    def value(self, read: Callable[[Blueprint, Marks], T]) -> T | pulumi.Output[T]:
        if self._final is None:
            return read(self.draft, self._marks)

        async def later() -> T:
            assert self._final
            return read(*await self._final)

        return pulumi.Output.from_input(later())

    def render(self, build: Callable[[Blueprint], dict[str, Any]]) -> dict[str, Any]:
        """Properties, each part of which is secret or unknown where what it was made from is."""
        rendered = self.value(lambda blueprint, marks: _Box(marks.apply(build(blueprint))))
        if isinstance(rendered, _Box):
            return rendered.values
        return {key: rendered.apply(_Box.getter(key)) for key in build(self.draft)}

    def sources(self, node: str) -> pulumi.Output[list[pulumi.Resource]] | list[pulumi.Resource]:
        """The resources that this node's settings come from, such as its VM, which must outlive it."""
        outputs = [*self._by_node.get(None, []), *self._by_node.get(node, [])]

        async def resources() -> list[pulumi.Resource]:
            return [resource for output in outputs for resource in await output.resources()]

        return pulumi.Output.from_input(resources()) if outputs else []


class _Box:
    """Keeps Pulumi from looking inside, where one secret or unknown value would make all of them so."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    @staticmethod
    def getter(key: str) -> Callable[["_Box"], Any]:
        return lambda box: box.values.get(key)
