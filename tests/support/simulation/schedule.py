"""One seed's story: an operator edits the config and runs `up`, things go wrong, and the operator recovers."""

import os
import pickle
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from random import Random
from unittest.mock import patch

from kubewright.providers.runtime.session import ABANDON
from support.etcd_model import Violation
from support.simulation import edits, invariants
from support.simulation.engine import Run, State, without_the_engine
from support.simulation.faults import OF_A_HOST, OF_A_STEP, Fault, Network, mend
from support.simulation.program import Layout, declare, without_the_sdk
from support.simulation.site import Site

STARTS = [
    Layout("a", "b"),
    Layout("b"),
    Layout("ab", "c"),
    Layout("abc"),
    Layout("bcd", "a"),
    Layout("a", etcd="e"),
    Layout("a", "b", etcd="efg"),
    Layout("ab", etcd="fgh"),
]
_KINDS = ["kill"] * 4 + [*OF_A_STEP, *OF_A_HOST, "host down", "partition"]
_PUT_BACK = {
    "cannot go from": "a downgrade",
    "during an upgrade": "a move with an upgrade",
    "is a blank machine, and this node is installed on": "a new address for a host that was never claimed",
}
"""Refusals whose advice is to go by the config from before, and how the report counts them."""
_FINISH_FIRST = ("put that edit back", "if etcd has moved to other hosts, list those")


@contextmanager
def simulating():
    with without_the_sdk(), without_the_engine(), patch.dict(os.environ):
        yield


@dataclass
class Story:
    """An operator at a site. Call its methods inside `simulating`. They raise a Violation."""

    layout: Layout
    site: Site = field(default_factory=Site)
    state: State = field(default_factory=State)
    random: Random = field(default_factory=lambda: Random(0))
    history: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    abandoned: str = ""
    lost: str = ""
    """The hosts that have ever been abandoned. They keep what they hold."""
    said: str = ""
    """The last run's errors and warnings."""

    @classmethod
    def of(cls, layout, seed=0):
        """With a cluster that has been built."""
        site, state = _built(layout)
        return cls(layout, pickle.loads(site), state.copy(), Random(seed), [f"a cluster of {layout}"])

    def say(self, line):
        if self.site.events:
            self.history.append(f"    {', '.join(self.site.events)}")
            self.site.events.clear()
        self.history += [f"    {line}" if line.startswith("!") else line] if line else []

    def edit(self, layout, why="edit"):
        """The operator gives a host its address first."""
        self.say(f"{why}: {layout}")
        self.counts[why] += 1
        for name in layout.hosts:
            self.site.machines[name].addresses.add(layout.address(name))
        self.layout, self.abandoned = layout, "".join(name for name in self.abandoned if name not in layout.hosts)
        self.site.settle()

    def up(self, *faults, refresh=False, destroy=False):
        """Says whether it ended well."""
        os.environ[ABANDON] = ",".join(self.abandoned)
        given = f"{ABANDON}={self.abandoned} " if self.abandoned else ""
        self.say(f"{given}pulumi {'destroy' if destroy else 'up'}{' --refresh' if refresh else ''}")
        network = Network(self.site, faults, self.random.random, self.say)
        run = Run(self.state, None if destroy else declare(self.layout), network, self.random)
        self.site.deleted, self.site.is_ending, self.lost = [], destroy, self.lost + self.abandoned
        run.perform(refresh=refresh)
        self.said, is_well = "\n".join([*run.errors, *network.warnings]), not (run.errors or network.is_killed)
        self.counts.update([*network.struck, "runs"])
        self.counts["scripts"] += network.steps
        if self.site.violation:
            raise self.site.violation
        for error in [] if network.is_killed else run.errors:
            self.say("    fails: " + error.replace("\n", "\n      "))
            self.site.require("no crash", "internal error" not in error, error)
        if self.site.deleted and not destroy:
            invariants.check_deletions(self.site, run.plan(self.abandoned), self.abandoned)
        return is_well

    def mend(self):
        for name in sorted({*self.site.gone, *self.site.partitioned, *self.site.without_ssh} - {*self.abandoned}):
            self.say(f"{name} is back")
            mend(self.site, name)

    def converge(self, *, refresh, earlier=()):
        """One run must do it. If that refuses, and asks for an `earlier` layout, it is given that."""
        self.mend()
        earlier = list(earlier)
        while not self.up(refresh=refresh):
            reason = earlier and self._why_refused(earlier[0], earlier[-1])
            self.site.require("convergence", reason, "a run without faults failed")
            self.edit(earlier.pop(), f"put back after {reason}")
            self.mend()
        if "'pulumi up --refresh' removes them" in self.said:
            self.counts["second runs that a warning asked for"] += 1
            self.site.require("convergence", self.up(refresh=True), "a run without faults failed")
        invariants.check_converged(self.site, self.state, self.layout, self.lost)

    def _why_refused(self, first, last):
        """None unless it is one of the cases that docs/simulation.md lists."""
        if self.site.voters - {*self.layout.members} and any(advice in self.said for advice in _FINISH_FIRST):
            return "a change of members that must be finished"
        if reason := next((why for words, why in _PUT_BACK.items() if words in self.said), None):
            return reason
        if "no snapshot before the upgrade" in self.said and not self.site.has_quorum and first.moved != last.moved:
            return "an upgrade while etcd is down for a change of address"
        if ({*first.moved} ^ {*last.moved}) - {*self.layout.members}:
            return "the removal of a member whose change of address was cut off"
        return None


@cache
def _built(layout):
    story = Story(layout)
    story.converge(refresh=False)
    story.site.events.clear()
    return pickle.dumps(story.site), story.state


def _faults(story, before, refresh):
    """One, or now and then two. Each is due somewhere in a run of the expected length."""
    random, faults = story.random, []
    length = edits.expected_scripts(before, story.layout) + (10 * len(before.hosts) if refresh else 0)
    for _ in range(random.choice([1, 1, 1, 2])):
        kind, at = random.choice(_KINDS), random.randint(1, length)
        if kind in OF_A_STEP:
            faults.append(Fault(kind, at))
            continue
        hosts = sorted({*before.hosts, *story.layout.hosts} - {*story.abandoned})
        lasts = random.choice([None, random.randint(1, 40)])
        faults.append(Fault(kind, random.choice([0, at, at]), random.choice(hosts), lasts))
    return faults


def _use_old_state(story, state, layout):
    latest = story.state, story.layout, story.abandoned
    story.state = state
    story.edit(edits.choose(story.random, layout)[1], "an old state")
    story.up(refresh=story.random.random() < 0.5)
    story.state, story.layout, story.abandoned = latest
    story.say(f"the latest state again: {story.layout}")


def _change(story):
    """One edit, and all that it takes to have a whole cluster again."""
    random, before, copy = story.random, story.layout, story.state.copy()
    tried = [before]
    if copy.program:
        edits.make(story)
    if random.random() < 0.1:
        story.converge(refresh=False)
    elif story.up(*_faults(story, before, False)) and random.random() < 0.5:
        story.converge(refresh=True)
    else:
        tried.append(story.layout)
        if (choice := random.random()) < 0.4 and copy.program:
            story.edit(before, "revert")
        elif choice < 0.5:
            story.edit(edits.choose(random, story.layout)[1], "a further edit")
        if random.random() < 0.5:
            if random.random() < 0.6:
                story.mend()
            refresh = random.random() < 0.4
            faults = _faults(story, tried[-1] if story.layout == before else before, refresh)
            story.counts["recoveries that are tried first"] += 1
            story.up(*faults[: random.choice([0, 2, 2])], refresh=refresh)
        story.converge(refresh=True, earlier=tried)
    if copy.program and story.layout != before and random.random() < 0.1:
        _use_old_state(story, copy, before)
        invariants.check_converged(story.site, story.state, story.layout, story.lost)


def play(seed):
    """Returns the story, and its Violation or None."""
    random = Random(seed)
    layout = random.choice(STARTS)
    is_new = random.random() < 0.05
    story = Story(layout, random=random, history=[f"blank hosts for {layout}"]) if is_new else Story.of(layout)
    story.random = random
    try:
        for _ in range(random.choice([1, 1, 1, 1, 2])):
            _change(story)
    except Violation as violation:
        story.say("")
        return story, violation
    return story, None
