"""The user's own objects: manifests, a kustomize folder or a Helm chart."""

import hashlib
import json

import pulumi

from kubewright.components.manifests import inline
from kubewright.components.resources import After, Component, Managed, Manifests, Scope
from kubewright.model import props
from kubewright.model.addons import in_order
from kubewright.model.objects import CRD, key
from kubewright.model.render.addon import addon_objects
from kubewright.model.render.blueprint import Blueprint

_BIG = 20_000


class Addon(Component):
    def __init__(self, scope: Scope, parent: pulumi.Resource, name: str, after: After) -> None:
        label = f"{scope.name}/addon/{name}"
        super().__init__(label, parent)
        self.manifests = scope.declare(Manifests, label, self, lambda it: _properties(it, name), after=after)
        self.register_outputs({})


def declare_addons(scope: Scope, parent: pulumi.Resource, after: After, *, before_dns: bool) -> list[Managed]:
    """Those on one side of cluster DNS."""
    settings, made = scope.design.draft.config.addons, dict[str, Managed]()
    for name in in_order(settings):
        if settings[name].before_dns == before_dns:
            needed = [made[other] for other in settings[name].after if other in made]
            made[name] = Addon(scope, parent, name, [*after, *needed]).manifests
    return list(made.values())


def _properties(blueprint: Blueprint, name: str) -> props.Manifests:
    addon, objects = blueprint.config.addons[name], addon_objects(blueprint, name)
    texts = {key(item): json.dumps(item, sort_keys=True) for item in objects}
    # A CRD's schema would fill the preview, and writing it as YAML would slow every run.
    big = [key(item) for item in objects if item["kind"] == CRD and len(texts[key(item)]) > _BIG]
    hidden = {*big, *(key(item) for item in objects if item["kind"] == "Secret")}
    return props.Manifests(
        addon=name,
        objects=inline([item for item in objects if key(item) not in hidden]),
        hidden_objects={one: texts[one] for one in sorted(hidden)},
        digests={one: hashlib.sha256(texts[one].encode()).hexdigest() for one in big},
        namespace=addon.namespace if addon.namespace != "default" else "",
        limit="addon" if addon.wait else "",
        delete_data=addon.delete_data,
    )
