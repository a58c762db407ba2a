"""How far an operation has come, by what it must change on the hosts, however many scripts that takes."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_RECORDS = "/var/lib/kubewright"
# The first is written by a run's first change. dpkg keeps its journal in the second.
_BEGUN, _DPKG = f"{_RECORDS}/generation-begun", "/var/lib/dpkg/updates"
_CLAIM, _ETCD_DATA = f"{_RECORDS}/claim", "/var/lib/etcd"
ROLLED = "/var/tmp/rolled"
"""A roll's command adds a line to it."""


class Mark(NamedTuple):
    host: str
    path: str
    change: int = 1
    """The mark is passed at this change of the path."""

    def __str__(self):
        return f"{self.host} {Path(self.path).name}" + (f" {self.change}" if self.change > 1 else "")


def _running(unit):
    """systemd makes this link anew at each start, and removes it at a stop."""
    return f"/run/systemd/units/invocation:{unit}.service"


def _units(shape, hosts):
    """Each of the hosts with each unit that it runs, in the order of an install."""
    where = {"etcd": shape.members, "kube-apiserver": shape.masters, "containerd": shape.nodes, "kubelet": shape.nodes}
    return [(host, unit) for unit, holders in where.items() for host in holders if host in hosts]


def _each(hosts, *paths):
    return [Mark(host, path) for host in hosts for path in paths]


def _restarts(hosts):
    """One for each stage of a rotation."""
    return [Mark(host, _running("kube-apiserver"), stage) for stage in (1, 2, 3) for host in hosts]


def marks(run):
    """About in the order in which they are passed. Work is left after the last."""
    before, after, begun = run.before, run.after, _each(["n1"], _BEGUN)
    joining, leaving = sorted({*after.hosts} - {*before.hosts}), {*before.hosts} - {*after.hosts}
    stops = [Mark(host, _running(unit)) for host, unit in reversed(_units(before, leaving))]
    match run.operation:
        case "install" | "add":
            found = _each(joining, _CLAIM)
            for host, unit in _units(after, joining):
                found += _each([host], f"/etc/systemd/system/{unit}.service", _running(unit))
            return found
        case "remove":
            return begun + stops
        case "destroy":
            return sorted(stops, key=lambda mark: (mark.host not in before.workers, mark.host in before.etcd))
        case "upgrade":
            masters = _each(after.masters, "/usr/local/bin/kube-apiserver", _running("kube-scheduler"))
            return begun + masters + _each(after.nodes, "/usr/local/bin/kubelet", _running("kubelet"))
        case "rotate":
            return begun + _restarts(after.masters)
        case "roll":
            shutdown = [_running("kubewright-host")] if run.reboots else []
            return _each(after.etcd + after.nodes, f"{_RECORDS}/roll", ROLLED, *shutdown)
        case "restore":
            unpacking = _each(after.members[:1], f"{_ETCD_DATA}/restoring")
            return unpacking + _each(after.members, f"{_ETCD_DATA}/member", _running("etcd"))
        case "adopt" if after.by_kubeadm:
            moves = _each(after.masters, _CLAIM, f"{_RECORDS}/adoption/master/moving", _running("kube-apiserver"))
            return moves + _each(after.nodes, f"{_RECORDS}/adoption/node/moving", _running("kubelet")) + begun
        case "adopt":
            return begun + _each(after.members, _running("etcd")) + _restarts(after.masters)


def package_marks(run):
    return _each(run.after.masters, _DPKG)


class Watch:
    """Counts changes from outside the hosts. To vanish and come back is one."""

    def __init__(self, lab, marks):
        self._marks, self._changes = marks, Counter()
        self._roots = {mark.host: lab.root(mark.host) for mark in marks}
        self._seen = {mark[:2]: self._look(*mark[:2]) for mark in marks}

    def ahead(self):
        """The marks that have not been passed."""
        for place, was in self._seen.items():
            now = self._seen[place] = self._look(*place)
            if now != was and (was or not self._changes[place]):
                self._changes[place] += 1
        return [mark for mark in self._marks if self._changes[mark[:2]] < mark.change]

    def _look(self, host, path):
        root = self._roots[host]
        with suppress(OSError):
            if path.startswith("/run/"):
                root = Path("/proc", root.with_name("pid").read_text().strip(), "root")
            found = (root / path[1:]).lstat()
            return found.st_ino, found.st_mtime_ns
        return None
