"""What is checked after a run. `quorum` and `voter` are checked at each act, where the model carries it out."""

from kubewright.model.render.etcd import PEER_PORT
from kubewright.model.spec import url
from kubewright.remote.kubernetes.drain import CORDONED
from support.simulation.machine import unit_path
from support.simulation.program import declare


def check_deletions(site, plan, abandoned):
    named = {"all": [], "Node": [*abandoned], "etcd": [*plan.demotes, *plan.loses_etcd]}
    for host, what in site.deleted:
        is_named = host in plan.wipes or host in named[what]
        site.require("data", is_named, f"the preview did not say that {what} of {host} would be deleted")


def check_converged(site, state, layout, abandoned):
    for problem in _differences(site, state, layout, abandoned):
        site.require("convergence", False, problem)


def _differences(site, state, layout, abandoned):
    program = declare(layout)
    if site.peers != {name: url(layout.address(name), PEER_PORT) for name in layout.members}:
        yield f"etcd lists {site.peers}"
    if site.serving != {*layout.members}:
        yield f"only {sorted(site.serving)} serve"
    if site.permits:
        yield f"{sorted(site.permits)} may still found or join a cluster"
    site.register()
    if site.nodes.keys() != {*layout.masters, *layout.workers}:
        yield f"the Nodes are {sorted(site.nodes)}"
    for name, node in site.nodes.items():
        if CORDONED in node["metadata"].get("annotations", {}):
            yield f"{name} is cordoned"
    for name in layout.masters:
        if not site.is_ready(name):
            yield f"{name}'s API server is not ready"
    if state.resources.keys() != {one.key for one in program.resources}:
        yield f"state has {sorted(state.resources)}"
    for name, machine in site.machines.items():
        if name in layout.hosts or name not in abandoned:
            yield from _on_host(machine, program.holds(name), name in layout.members)


def _on_host(machine, parts, is_member):
    name, wanted = machine.name, {}
    for part in parts:
        wanted |= part.files | part.programs["amd64"]
    held = {path: text or digest for path, (digest, _, text) in machine.files.items()}
    if wrong := sorted(path for path in {*held, *wanted} if held.get(path) != wanted.get(path)):
        yield f"{name} has other files than the config: {', '.join(wrong)}"
    units = {unit: spec for part in parts for unit, spec in part.units.items()}
    if not units.keys() == machine.running.keys() == machine.enabled:
        yield f"{name} runs {sorted(machine.running)}, and has enabled {sorted(machine.enabled)}"
    for unit, process in machine.running.items():
        if (process.unit, process.program) != (wanted[unit_path(unit)], wanted.get(units[unit].program, "")):
            yield f"{name} runs an old {unit}"
    if not is_member and (machine.has_copies or name in machine.site.data):
        yield f"{name} is no member, and holds etcd's data"
