"""The version steps that Kubernetes and etcd do not survive."""

from collections.abc import Iterator, Mapping

from kubewright.model.catalog import numbers

_LAST_STOP_BEFORE_ETCD_3_6 = "3.5.26"


def illegal_steps(running: Mapping[str, str], wanted: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each with its cause and what to do."""
    for component in ("kubernetes", "etcd"):
        if component not in running:
            continue
        old, new = numbers(running[component]), numbers(wanted[component])
        step = f"{component} cannot go from {running[component]} to {wanted[component]}"
        if new[:2] < old[:2]:
            yield f"{step}: the older minor version may not read its data", f"stay on {old[0]}.{old[1]}"
        elif new[:2] > (old[0], old[1] + 1):
            yield f"{step}: a minor version cannot be skipped", f"go to {old[0]}.{old[1] + 1} first"
        elif component == "etcd" and new[:2] == (3, 6) and old < numbers(_LAST_STOP_BEFORE_ETCD_3_6):
            yield f"{step}: removed members could come back", f"go to {_LAST_STOP_BEFORE_ETCD_3_6} or later first"
