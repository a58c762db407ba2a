"""Tells from a stack's state whether a run that was killed was an `up` or a `destroy`. Pulumi does not record it."""

from datetime import datetime
from typing import Literal

from kubewright.model.preview import CLUSTER_TYPE, Values, kind_of

Verb = Literal["up", "destroy"]


def pending(deployment: Values, *types: str) -> list[Values]:
    """The resources that a run had begun on, and did not live to record."""
    operations = deployment.get("pending_operations") or []
    return [one["resource"] for one in operations if not types or one["type"] in types]


def cut_off_verb(deployment: Values, began: datetime | None = None) -> Verb | None:
    """None unless the state allows only one answer. `began` is when the killed run took its lock."""
    resources = deployment.get("resources") or []
    written = (deployment.get("manifest") or {}).get("time")
    # It wrote nothing, so what is pending is an earlier run's.
    if began and written and datetime.fromisoformat(written) < began:
        return None
    building, deleting = pending(deployment, "creating", "updating"), pending(deployment, "deleting")
    kinds = [kind_of(resource) for resource in resources]
    # A guard is the first of its cluster's resources to go in a destroy, and the last to come in the first `up`.
    guarded = kinds.count("guard") - sum(kind_of(resource) == "guard" for resource in deleting)
    clusters = sum(resource["type"] == CLUSTER_TYPE for resource in resources)
    if not deleting:
        # A pending create outlives its run. If what it stood on has gone, a destroy came after it.
        held = {resource["urn"] for resource in resources}
        needed = {urn for one in building for urn in [one.get("parent"), *(one.get("dependencies") or [])] if urn}
        return "up" if building and needed <= held else None
    if clusters and guarded == clusters:
        return "up" if any(map(kind_of, deleting)) else None
    # With more in the stack, an `up` may have been taking only this cluster out of it.
    alone = clusters == 1 and all(CLUSTER_TYPE in one["urn"] for one in resources if one.get("custom"))
    # A whole destroy is past every Membership before it resets a host. One with --target is not.
    targeted = "membership" in kinds and any(kind_of(resource) in ("claim", "node") for resource in deleting)
    return "destroy" if alone and not (building or guarded or targeted) else None
