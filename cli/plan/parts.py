"""Finds which files of one part of one host change, where a preview may hide their text, and asks what follows."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kubewright.cli.plan.plan import line_diff
from kubewright.cli.plan.preview import Step, is_hidden, typed
from kubewright.model.host.changes import Changes, foresee
from kubewright.model.host.drift import Drift, Found
from kubewright.model.host.state import HostState
from kubewright.model.pki import rotation
from kubewright.model.state import props
from kubewright.model.state.props import SECRET, UNKNOWN


class Part:
    def __init__(self, step: Step, host: str) -> None:
        self._step, self._host = step, host
        self._props = (*step.props(props.Hosts), typed(props.Hosts, step.stored))
        self.old, self.new, stored = (one.hosts.get(host, HostState()) for one in self._props)
        self.drift = [one for one in step.drift if one.host == host]
        # An edited file has no finding: the refresh puts its text in state.
        edited = sorted(path for path, text in stored.files.items() if self.old.files.get(path, text) != text)
        self.drift += [Drift(Found.FILE_EDITED, path) for path in edited]
        self.damaged = self.found(Found.FILE_MISSING, Found.FILE_REPLACED, Found.FILE_MODE)

    def found(self, *kinds: Found) -> set[str]:
        return {one.subject for one in self.drift if one.kind in kinds}

    def changes(self, repaired: Collection[str]) -> tuple[Changes, list[str]]:
        """With the units that only may restart. `repaired` are paths that an earlier part will have put right."""
        verdicts = dict(self._verdicts()) | dict.fromkeys(
            self.found(Found.FILE_MISSING, Found.FILE_REPLACED) - {*repaired}, True
        )
        chmodded = {*self._new_modes()} | (self.found(Found.FILE_MODE) - {*repaired})
        kept = sorted(self.old.units.keys() & self.new.units.keys())
        down = self.found(Found.UNIT_STOPPED, Found.UNIT_STALE, Found.SYSCTL_CHANGED)
        down |= {"etcd"} if self.found(Found.ETCD_DAMAGED) else set()
        # It gains or loses a file whose path is not shown.
        down |= {name for name in kept if is_hidden(*{*self.old.units[name].needs} ^ {*self.new.units[name].needs})}
        least = foresee(self.old, self.new, {path for path, verdict in verdicts.items() if verdict}, down, chmodded)
        most = foresee(
            self.old, self.new, {path for path, verdict in verdicts.items() if verdict is not False}, down, chmodded
        )
        # After a failure, state has what was tried. The host may hold that, what it held before, or some of each.
        sure = [] if self._step.unfinished else [name for name in kept if name in least.restart]
        is_unknown = self._step.unfinished or self.found(Found.NOT_COMPARED)
        unsure = [
            name
            for name in kept
            if is_unknown or name in most.restart or (most.write and SECRET in self.new.units[name].needs)
        ]
        images = [name for name in self.new.images if self._differs("images", name)]
        return replace(most, restart=sure, images=images), [name for name in unsure if name not in sure]

    def diffs(self, changes: Changes) -> Iterator[tuple[str, str]]:
        for path in [*changes.write, *changes.remove]:
            old, new = (SECRET if path in one.secret_files else one.files.get(path) for one in (self.old, self.new))
            if old != new or self._text_differs(path) is not False:
                yield path, line_diff(old, new)

    def _differs(self, *keys: str) -> bool | None:
        return self._step.differs("hosts", self._host, *keys)

    def _text_differs(self, path: str) -> bool | None:
        return _any(self._differs("files", path), self._differs("secretFiles", path))

    def _new_modes(self) -> Iterator[str]:
        for table, default in ((self.new.files, "644"), (self.new.secret_files, "600")):
            for path in table:
                if len({state.modes.get(path, default).lstrip("0") for state in (self.old, self.new)}) > 1:
                    yield path

    def _verdicts(self) -> Iterator[tuple[str, bool | None]]:
        """Each path that is wanted, and whether it changes. None where only `up` can tell."""
        old, new = self.old, self.new
        materials, reissued = rotation.changes(self._props[0].rotation, self._props[1].rotation)
        for path in [*new.files, *new.secret_files]:
            yield path, self._text_differs(path)
        for path, material in new.keys.items():
            yield path, _any(material in materials, self._differs("keys", path))
        for base, leaf in new.certificates.items():
            verdict = _any(
                leaf.authority in reissued, self._step.differs("issued"), self._differs("certificates", base)
            )
            yield from ((f"{base}.{ending}", verdict) for ending in ("crt", "key"))
        for path in new.program_paths():
            # State does not say which architecture the host has, only that it is one of the old ones.
            pairs = [(old.programs.get(one, {}).get(path), held.get(path)) for one, held in new.programs.items()]
            verdicts = {now != was and (now != UNKNOWN or None) for was, now in pairs if was and now}
            yield path, True if not verdicts else verdicts.pop() if len(verdicts) == 1 else None


def _any(*verdicts: bool | None) -> bool | None:
    return True if any(verdicts) else None if None in verdicts else False
