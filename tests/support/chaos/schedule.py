"""Which fault strikes which operation, and when. A pure function of the seed."""

import itertools
import random
from collections import defaultdict
from dataclasses import dataclass

from support.chaos.rounds import BARE, OLD_STATE, PACKAGES, PARTITION, REVERT, ROUNDS, TWICE, Shape

FAULTS = ("kill", "ssh", "power", "disk")
# Not the service account key, whose last stage waits for a minute.
KEYS = ("kubernetes-ca", "etcd-ca", "front-proxy-ca", "encryption-key")
# Longer than the 20 seconds for which a login is tried.
LONG_CUT = 25.0
UNTIL_IT_FAILS = 90.0


@dataclass(frozen=True)
class Fault:
    kind: str
    point: float
    """Picks the mark: 0 is the first, and 1 the end of the list."""
    delay: float
    outage: float
    bystander: float | None
    """Picks the victim among all hosts. With None it is the mark's."""


@dataclass(frozen=True)
class Run:
    number: int
    round: int
    lab_size: int
    operation: str
    before: Shape
    after: Shape
    twist: str
    key: str | None
    """What a rotation replaces."""
    faults: tuple
    """The first strikes the operation, and any other the recovery from the one before."""

    @property
    def outcome(self):
        return self.before if self.twist == REVERT else self.after

    @property
    def hosts(self):
        return sorted({*self.before.hosts, *self.after.hosts})

    @property
    def reboots(self):
        """Whether a roll does. The other faults are held in place from within a host."""
        return {fault.kind for fault in self.faults} <= {"kill", "power"}


def schedule(seed, rounds=ROUNDS):
    """Without end. The rounds repeat in their order, with other faults."""
    dice, numbers = random.Random(seed), itertools.count(1)
    # An operation meets every fault before it meets one again.
    decks = defaultdict(lambda: itertools.cycle(dice.sample(FAULTS, len(FAULTS))))
    keys, openers = (itertools.cycle(dice.sample(one, len(one))) for one in (KEYS, ("kill", "ssh")))
    for round_, rows in enumerate(itertools.cycle(rounds), 1):
        before, size = BARE, max(int(host[1:]) for row in rows for host in row[1].hosts)
        for operation, after, twist in ((*row, "")[:3] for row in rows):
            if twist == TWICE:
                # So that there is a recovery, with work left in it.
                first = Fault(next(openers), dice.random() / 2, _delay(dice, 0.3), UNTIL_IT_FAILS, None)
                faults = first, _fault(dice, next(decks[twist]))
            elif twist == PACKAGES:
                faults = (Fault(next(decks[twist]), dice.random(), _delay(dice, 1), LONG_CUT / 5, None),)
            else:
                kind = {PARTITION: PARTITION, REVERT: "kill", OLD_STATE: "kill"}.get(twist) or next(decks[operation])
                faults = (_fault(dice, kind),)
            key = next(keys) if operation == "rotate" else None
            run = Run(next(numbers), round_, size, operation, before, after, twist, key, faults)
            yield run
            before = run.outcome


def _delay(dice, longest):
    return round(dice.uniform(0, longest), 2)


def _fault(dice, kind):
    """Short delays find the gaps between a host's steps, and long ones what happens between the marks."""
    outage = round(dice.uniform(8, 20) if kind == PARTITION else dice.uniform(2, 5), 1)
    if kind == "ssh" and dice.random() < 1 / 3:
        outage = LONG_CUT
    bystander = dice.random() if dice.random() < 1 / 4 else None
    return Fault(kind, dice.random(), _delay(dice, dice.choice((0.3, 1, 4))), outage, bystander)
