"""The edits that a schedule makes to the config."""

from dataclasses import replace

from support.simulation.program import RELEASES
from support.simulation.site import ETCD_HOSTS, NODES


def _with(names, added="", without=""):
    return "".join(sorted({*names, *added} - {*without}))


def _possible(random, layout):
    def some(names, most=2):
        return "".join(random.sample(names, random.randint(1, min(most, len(names))))) if names else ""

    key = "etcd" if layout.etcd and random.random() < 0.7 else "masters"
    listed = getattr(layout, key)
    spare = _with(ETCD_HOSTS if key == "etcd" else NODES, without=layout.hosts)
    leaving = some(listed, len(listed) - 1) if len(listed) > 1 else ""
    if spare:
        yield "grow", {key: _with(listed, some(spare))}
        yield "replace", {key: _with(listed, some(spare), some(listed, 3))}
    if leaving:
        yield "shrink", {key: _with(listed, without=leaving)}
    if spare and len(layout.members) > 2 and listed == layout.members:
        yield "replace a dead host", {key: _with(listed, some(spare, 1), some(listed, 1))}
    if chosen := some(layout.workers):
        yield "promote", {"masters": _with(layout.masters, chosen), "workers": _with(layout.workers, without=chosen)}
    if len(layout.masters) > 1:
        chosen = some(layout.masters, len(layout.masters) - 1)
        yield "demote", {"masters": _with(layout.masters, without=chosen), "workers": _with(layout.workers, chosen)}
    if layout.etcd:
        yield "move etcd back", {"etcd": ""}
    else:
        yield "move etcd out", {"etcd": random.choice(["e", "efg"])}
    if layout.release + 1 < len(RELEASES):
        yield "upgrade", {"release": random.randrange(layout.release + 1, len(RELEASES))}
    yield "flag", {"flag": not layout.flag}
    yield "new address", {"moved": "".join(sorted({*layout.moved} ^ {random.choice(layout.members)}))}


def choose(random, layout):
    name, changes = random.choice(list(_possible(random, layout)))
    return name, replace(layout, **changes)


def make(story):
    """With what happens at the site beforehand."""
    before, site = story.layout, story.site
    name, layout = choose(story.random, before)
    story.edit(layout, name)
    if name == "replace a dead host":
        (dead,) = {*before.members} - {*layout.members}
        story.abandoned += dead
        site.power_off(dead)
    elif name == "new address" and len(layout.members) != 2 and story.random.random() < 0.5:
        (moved,) = {*before.moved} ^ {*layout.moved}
        story.say(f"{moved} loses its old address")
        site.machines[moved].addresses = {layout.address(moved)}
        site.settle()


def expected_scripts(old, new):
    """About how many a run without faults sends."""
    hosts, members = len({*old.hosts, *new.hosts}), len({*old.members, *new.members})
    joins = len({*new.members} - {*old.members}) + len({*old.moved} ^ {*new.moved}) * 2
    leaves, added = len({*old.members} - {*new.members}), len({*new.hosts} - {*old.hosts})
    rolls = members if (old.flag, old.release) != (new.flag, new.release) else 0
    nodes = hosts if (old.masters, old.release, old.moved) != (new.masters, new.release, new.moved) else 0
    return 10 + 12 * members + (joins + leaves + rolls) * (8 + 3 * members) + 14 * added + 14 * nodes
