"""The user's own objects: manifests, a kustomize folder or a Helm chart."""

import hashlib
import json
from typing import TYPE_CHECKING

import pulumi

from kubewright.components.args import AddonArgs
from kubewright.components.design import refusing
from kubewright.components.manifests import inline
from kubewright.components.resources import Manifests
from kubewright.components.scope import After, Component, Scope, movable
from kubewright.model import props
from kubewright.model.addons import in_order
from kubewright.model.marks import derive, reveal
from kubewright.model.objects import CRD, key
from kubewright.model.render.addon import addon_objects
from kubewright.model.render.blueprint import Blueprint

if TYPE_CHECKING:
    from kubewright.components.cluster import Cluster

_TOKEN = "kubewright:index:Addon"
_BIG = 20_000


class Addon(Component):
    """Objects in a cluster. `args` has the keys of an entry of `addons`. Removing it deletes them."""

    name: str

    def __init__(
        self, name: str, cluster: "Cluster", args: AddonArgs, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        with refusing():
            scope = cluster._scope_for_addon(name, args)
            super().__init__(_TOKEN, _label(scope, name), None, movable(opts, cluster))
            self._declare(scope, name, cluster._before_addon(scope.design.draft.config.addons[name]))
        cluster._add(self)

    def _declare(self, scope: Scope, name: str, after: After) -> None:
        self._scope, self.name = scope, name
        self.manifests = scope.declare(Manifests, _label(scope, name), self, self._properties, after=after)
        self.register_outputs({})

    @property
    def namespace(self) -> pulumi.Output[str]:
        return self._once([self.manifests], lambda it: it.config.addons[self.name].namespace)

    @property
    def objects(self) -> pulumi.Output[list[str]]:
        """Each as `KIND/NAMESPACE/NAME`."""
        return self._once([self.manifests], lambda it: sorted(map(key, reveal(it.addons[self.name]))))

    def _properties(self, blueprint: Blueprint) -> props.Manifests:
        addon, parts = blueprint.config.addons[self.name], derive(lambda: _sorted_out(blueprint, self.name))
        return props.Manifests(
            addon=self.name,
            objects=derive(lambda: reveal(parts).objects),
            hidden_objects=derive(lambda: reveal(parts).hidden_objects),
            digests=derive(lambda: reveal(parts).digests),
            namespace=derive(lambda: addon.namespace if addon.namespace != "default" else ""),
            limit="addon" if addon.wait else "",
            delete_data=addon.delete_data,
        )


class _Listed(Addon):
    def __init__(self, scope: Scope, parent: pulumi.Resource, name: str, after: After) -> None:
        pulumi.ComponentResource.__init__(self, _TOKEN, _label(scope, name), None, movable(None, parent, listed=True))
        self._declare(scope, name, after)


def declare_addons(scope: Scope, parent: pulumi.Resource, after: After, *, before_dns: bool) -> dict[str, Addon]:
    """Those of the config that are on one side of cluster DNS."""
    settings, made = scope.design.draft.config.addons, dict[str, Addon]()
    for name in in_order(settings):
        if settings[name].before_dns == before_dns:
            needed = [made[other].manifests for other in settings[name].after if other in made]
            made[name] = _Listed(scope, parent, name, [*after, *needed])
    return made


def _label(scope: Scope, name: str) -> str:
    return f"{scope.name}/addon/{name}"


def _sorted_out(blueprint: Blueprint, name: str) -> props.Manifests:
    objects = addon_objects(blueprint, name)
    texts = {key(item): json.dumps(item, sort_keys=True) for item in objects}
    # A CRD's schema would fill the preview, and writing it as YAML would slow every run.
    big = [key(item) for item in objects if item["kind"] == CRD and len(texts[key(item)]) > _BIG]
    hidden = {*big, *(key(item) for item in objects if item["kind"] == "Secret")}
    return props.Manifests(
        objects=inline([item for item in objects if key(item) not in hidden]),
        hidden_objects={one: texts[one] for one in sorted(hidden)},
        digests={one: hashlib.sha256(texts[one].encode()).hexdigest() for one in big},
    )
