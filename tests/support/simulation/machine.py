"""One simulated host. Each method without a docstring stands for the function of its name in remote/host/scripts/."""

import base64
import hashlib
import re
from dataclasses import dataclass, field
from functools import cache

from kubewright.model.errors import NodeError
from kubewright.model.host import paths
from kubewright.model.render import etcd_balancer
from kubewright.remote.host import BlankHost
from support.etcd_model import REFUSED, address

NO_EFFECT = {
    *("connections.sh", "facts.sh", "firewall.sh", "health.sh", "packages.sh"),
    *("lock", "seal", "flush", "reload", "take_tree", "unmark_leaving", "yield_vip", "try_flags", "traces"),
    *("cat", "journalctl"),
}
"""The scripts, functions and programs that print nothing here and change nothing, unless `Machine` has them."""


class NotYet(Exception):
    """A unit is not healthy. The script that waits for it goes on."""


@dataclass
class Process:
    pid: int
    unit: str
    program: str
    config: str
    has_registered: bool = False


@dataclass
class Part:
    paths: set = field(default_factory=set)
    units: set = field(default_factory=set)
    installed: bool = False
    unfinished: bool = False
    journal: dict = field(default_factory=dict)
    was: dict = field(default_factory=dict)


@cache
def _file(encoded):
    content = base64.b64decode(encoded)
    return hashlib.sha256(content).hexdigest(), "644", content.decode()


def unit_path(unit):
    return f"{paths.UNITS}/{unit}.service"


class Machine:
    def __init__(self, site, name):
        self.site, self.name, self.addresses, self._pid = site, name, {address(name)}, 0
        self._blank()

    def _blank(self):
        self.held, self.generations, self.parts, self._part = None, {}, {}, None
        self.files, self._staged, self._started = {}, {}, {}
        """A file is its digest, its mode and its text. A program's digest is its version."""
        self.enabled, self.running, self.has_copies, self.is_starting = set(), {}, False, False

    def call(self, call, stdin):
        """Runs a function or a program."""
        name, *arguments = call.words
        if name.endswith("/etcdctl"):
            return self.site.etcdctl(self.name, arguments)
        if name == paths.KUBECTL:
            return self.site.kubectl(self.name, arguments, stdin)
        if function := getattr(self, name, None):
            return function(*arguments)
        if name in NO_EFFECT or f"{call.script}.sh" in NO_EFFECT:
            return ""
        raise NotImplementedError(f"the simulation has no {name}: add it to Machine, or to NO_EFFECT")

    def text(self, path):
        """Empty where there is no such file."""
        return self.files[path][2] if path in self.files else ""

    def spawn(self, unit):
        """Starts it from the files that the host has now."""
        self._pid += 1
        program = self.files.get(f"{paths.BIN}/{unit}", [""])[0]
        self.running[unit] = Process(self._pid, self.text(unit_path(unit)), program, self.text(etcd_balancer.CONFIG))
        return self.running[unit]

    def finish_starting(self):
        """etcd takes a while, in which other hosts go on."""
        if self.is_starting and self.name not in self.site.gone:
            self.spawn("etcd")
            self.site.settle()
        self.is_starting = False

    def is_active(self, unit):
        """An etcd that keeps exiting is not."""
        return self.name in self.site.up if unit == "etcd" else unit in self.running

    def _stop(self, unit):
        self.running.pop(unit, None)
        if unit == "etcd" and self.name in self.site.voters & self.site.up:
            with self.site.disturbing(f"the stop of {self.name}"):
                self.site.up.remove(self.name)
        elif unit == "etcd":
            self.site.up.discard(self.name)
            self.site.settle()

    def _delete_data(self, what):
        self.site.deleted.append((self.name, what))
        self.site.events.append(f"delete {what} on {self.name}")

    # lib.sh, claim.sh, facts.sh and reset.sh

    def own(self, cluster, node):
        if not self.held:
            raise BlankHost(self.name, "own", "the host is blank", "look")
        if self.held[:2] != (cluster, node):
            raise NodeError(self.name, "own", "the host is another's", "look")

    def claim(self, cluster, _, node, id_):
        self.held = self.held or (cluster, node, id_)
        self.own(cluster, node)
        return self.held[2]

    def show_claim(self):
        return "cluster={}\nnode={}\nid={}\n".format(*self.held) if self.held else ""

    def facts(self):
        return "machine x86_64\n" + "".join(f"claim {line}\n" for line in self.show_claim().splitlines())

    def unclaim(self, _):
        if not self.parts:
            self._blank()

    def show_generation(self, _, record):
        return f"ours {self.generations.get(record, '')}" if self.held else ""

    def swap_generation(self, cluster, record, old, new):
        if self.held and self.generations.get(record, "") == old:
            self.generations[record] = new
        return self.show_generation(cluster, record)

    def started_at(self, _):
        return "0"

    def reset_host(self, _, id_):
        if not self.held or self.held[2] != id_:
            return "foreign" if self.held else "blank"
        self._delete_data("all")
        self.site.strip(self.name)
        self._blank()
        self.site.settle()
        return "reset"

    # observe.sh

    def observe_part(self, name):
        part = self.parts.get(name) or Part()
        lines = ["machine x86_64", *(f"own-path {path}" for path in part.paths)]
        lines += [f"own-unit {unit}" for unit in part.units]
        lines += [f"shared-path {path}" for other in self.parts.values() if other is not part for path in other.paths]
        lines += [mark for mark in ("installed", "unfinished") if getattr(part, mark)]
        return "\n".join(lines) + "\n"

    def observe_files(self, *wanted):
        files = self.files
        return "".join(f"file {files[path][0]} {files[path][1]} {path}\n" for path in wanted if path in files)

    def observe_unit(self, unit, program):
        is_active = self.is_active(unit)
        is_current = not program or (is_active and self.running[unit].program == self.files.get(program, [""])[0])
        return (
            f"unit {unit} ActiveState={'active' if is_active else 'inactive'}"
            f" UnitFileState={'enabled' if unit in self.enabled else 'disabled'}"
            f" Program={'current' if is_current else 'other'} Started={self._started.get(unit, '')}\n"
        )

    def show_text(self, path):
        return base64.b64encode(self.text(path).encode()).decode() + "\n"

    # stage.sh and apply.sh

    def resume(self, part):
        self._part = self.parts.get(part) or self.parts.setdefault(part, Part())

    def begin(self, part):
        self.resume(part)
        self._part.unfinished = True

    def take_path(self, path):
        self._part.paths.add(path)
        self.unstage(path)

    def take_unit(self, unit):
        self._part.units.add(unit)

    def unstage(self, *staged):
        for path in staged:
            self._staged.pop(path, None)

    def stage_text(self, path, _, encoded):
        self._staged[path] = _file(encoded)

    def stage_program(self, digest, *places):
        self._staged |= dict.fromkeys(places, (digest, "755", ""))

    def back_up(self, path):
        self._part.journal.setdefault(path, self.files.get(path))

    def mark(self, unit):
        self._part.was[unit] = self._started.pop(unit, None) or self._part.was.get(unit)

    def retire(self, unit):
        self.mark(unit)
        self.enabled.discard(unit)
        self.site.require("voter", unit != "etcd" or self.name not in self.site.voters, f"{self.name} lost its etcd")
        self._stop(unit)

    def swap(self, path, _=None):
        if path in self._staged:
            self.files[path] = self._staged.pop(path)

    def give_back(self, path):
        self.files.pop(path, None)

    def enable(self, *units):
        self.enabled.update(units)

    def restart(self, *units):
        for unit in units:
            if unit == "etcd" and len(self.site.voters) > 2:
                self._stop(unit)
                self.is_starting = True
            elif unit == "etcd":
                # One or two members have no quorum during any restart, so that counts only if it does not come back.
                with self.site.disturbing(f"the restart of {self.name}"):
                    self.site.up.discard(self.name)
                    self.spawn(unit)
            else:
                self.spawn(unit)

    def await_unit(self, unit, *_):
        if unit == "etcd":
            is_healthy = self.name in self.site.serving
        else:
            is_healthy = self.site.is_ready(self.name) if unit == "kube-apiserver" else unit in self.running
        if not is_healthy:
            raise NotYet(unit)
        return f"{unit} {self.running[unit].pid}\n"

    def still(self, unit, pid):
        if not self.is_active(unit) or self.running[unit].pid != int(pid):
            raise NodeError(self.name, "confirm", f"{unit} exited just after it started", "look")

    def started(self, unit, fingerprint):
        self._started[unit] = fingerprint

    def holds(self, what, *items):
        setattr(self._part, what, set(items))

    def commit(self):
        self._part.installed = bool(self._part.paths)
        self._finish()

    def _finish(self):
        self._part.journal, self._part.was, self._part.unfinished = {}, {}, False

    def restore(self):
        journal, again = self._part.journal, []
        for unit in list(self._part.was):
            if journal.get(unit_path(unit), True) is None:
                self.retire(unit)
            else:
                again.append(unit)
        self.files = {path: file for path, file in (self.files | journal).items() if file}
        return "\n".join(again)

    def restored(self):
        self._started |= {unit: was for unit, was in self._part.was.items() if was}
        self._finish()

    # etcd.sh and health.sh

    def has_data(self, _):
        return "yes" if self.name in self.site.data else ""

    def may_vote(self):
        return "yes" if "etcd" in self.enabled or self.name in self.site.data else ""

    def write_join(self, _, state, _members):
        self.site.permits[self.name] = state
        self.site.settle()

    def stand_down(self, *_):
        self.has_copies |= self.name in self.site.data
        self.site.strip(self.name)
        self.enabled.discard("etcd")
        self._stop("etcd")

    def forget_data(self, *_):
        if self.has_copies:
            self.has_copies = False
            self._delete_data("etcd")

    def keep_snapshot(self, *_):
        self.has_copies |= self.name in self.site.serving
        return "" if self.name in self.site.serving else REFUSED

    def use_members(self, urls):
        unit, flag = self.text(path := unit_path("kube-apiserver")), f"--etcd-servers={urls}"
        if unit and f"{flag} " not in unit:
            self.files[path] = _file(base64.b64encode(re.sub(r"--etcd-servers=\S*", flag, unit).encode()))
            self._started.pop("kube-apiserver", None)
            if "kube-apiserver" in self.running:
                self.spawn("kube-apiserver")
            self.site.events.append(f"repoint {self.name}")

    def show_etcd_room(self, _):
        return "free 1000000\n"

    # Programs

    def rm(self, _, path):
        assert path == paths.ETCD_JOIN
        self.site.permits.pop(self.name, None)

    def systemctl(self, verb, *arguments):
        unit = arguments[-1].removesuffix(".service")
        if verb == "is-active":
            return "" if self.is_active(unit) else REFUSED
        if unit_path(unit) not in self.files:
            return REFUSED
        if verb == "disable":
            self.enabled.discard(unit)
            self._stop(unit)
        elif verb == "stop":
            self._stop(unit)
        elif verb == "enable":
            self.enable(unit)
        elif verb == "restart" or unit not in self.running:
            self.restart(unit)
        return ""
