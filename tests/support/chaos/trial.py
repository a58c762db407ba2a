"""One run: start the operation, strike, recover as the docs say, and check."""

import time
from contextlib import ExitStack, contextmanager, suppress

from support.chaos import checks
from support.chaos.marks import ROLLED, Watch, marks, package_marks
from support.chaos.operation import Operation
from support.chaos.rounds import BARE, OLD_STATE, PACKAGES, REVERT
from support.chaos.strikes import STRIKES
from support.lab.adopting import Adopting
from support.lab.stacks import until

_UP, _DESTROY = (("pulumi", verb, "--yes", "--skip-preview") for verb in ("up", "destroy"))
_RESUME = ("kubewright", "resume", "--yes")


def command(run):
    roll = ("--reboot", "--reboot-timeout=150") if run.reboots else ()
    return {
        "destroy": _DESTROY,
        "rotate": ("kubewright", "rotate", "--hurry", run.key),
        "roll": ("kubewright", "roll", "--yes", *roll, "--", f"echo ran >>{ROLLED} && sync -f {ROLLED} && sleep 1"),
        "restore": ("kubewright", "restore", "saved"),
        "adopt": ("kubewright", "adopt", "--yes"),
    }.get(run.operation, _UP)


def recovery(run, killed):
    """The commands of the table in docs/interruptions.md."""
    if run.operation == "rotate":
        return [("kubewright", "rotate", "--hurry")]
    if killed and run.operation == "restore":
        return [("pulumi", "cancel", "--yes"), command(run)]
    return [_RESUME if killed and command(run) in (_UP, _DESTROY) else command(run)]


def _pick(items, share):
    return items[int(share * len(items))]


class Trial:
    """`result` fills as it goes, so that a failure keeps what was known by then."""

    def __init__(self, ground, run, logs, result):
        self.ground, self.run, self.logs, self.result = ground, run, logs, result
        self._started, self._killed = ExitStack(), False

    def perform(self):
        """Whether each fault struck while there was work left. A failure is raised."""
        ground, run = self.ground, self.run
        # Until the checks have passed, nothing is known of the hosts.
        ground.shape = None
        with self._started:
            with self._timed("preparation"):
                self._prepare()
            with self._timed("operation"):
                operation = self._start(command(run))
                for number, fault in enumerate(run.faults):
                    if number:
                        operation = self._recover(strikes=True)
                    has_hit, is_last = self._strike(operation, fault, number), fault is run.faults[-1]
                    if not has_hit or (operation.succeeds() and not is_last):
                        assert operation.succeeds(), f"it failed with no fault:\n{operation.telling}"
                        return False
            is_unharmed = operation.succeeds() and len(run.faults) == 1
            self.result["outcome"] = "killed" if self._killed else "rode it out" if is_unharmed else "failed"
            with self._timed("recovery"):
                if not operation.succeeds():
                    self._finish()
            with self._timed("checks"):
                self._check()
        ground.shape = run.outcome
        return True

    def _prepare(self):
        ground, run = self.ground, self.run
        if run.after != BARE:
            ground.ask_for(run.after)
        if run.operation == "adopt":
            ground.leave_unadopted(run.after)
        if run.operation == "restore":
            ground.lose_quorum(run.after)
        self._old_key = run.key and checks.key_text(ground, run.key)
        self._old_boots = run.operation == "roll" and checks.boots(ground, run.after)
        self._old_state = run.twist == OLD_STATE and ground.copy_state()
        self._targets = package_marks(run) if run.twist == PACKAGES else marks(run)
        self._watch = Watch(ground.lab, list(dict.fromkeys(self._targets + marks(run))))

    def _strike(self, operation, fault, number):
        """Whether it hit. The delay ends early at the last mark, after which little may be left to do."""
        run, ahead = self.run, self._watch.ahead
        mark = _pick((number and ahead()) or self._targets, fault.point)
        operation.until(lambda: mark not in ahead())
        if not operation.until(lambda: not ahead(), fault.delay):
            return False
        host = mark.host if fault.bystander is None else _pick(run.hosts, fault.bystander)
        told = {"fault": fault.kind, "host": None if fault.kind == "kill" else host, "mark": str(mark)}
        self.result["strikes"].append(told)
        struck = told["time"] = STRIKES[fault.kind](self.ground, operation, host, fault.outage)
        self._killed |= fault.kind == "kill"
        succeeded = operation.succeeds()
        later = [one for one in operation.scripts() if struck and one["end"] > struck]
        told["under_way"] = [f"{one['node']}: {one['step']}" for one in later if one["start"] < struck]
        return bool(later if succeeded else struck)

    def _recover(self, *, strikes=False):
        """Returns the last command, which with `strikes` is at work on the hosts."""
        run = self.run
        until(self.ground.is_up)
        last_fault = self.result["strikes"][-1]["fault"]
        if last_fault not in ("kill", "ssh") and run.operation not in ("install", "destroy", "restore"):
            # As a user would, give a master that has just come back a moment. Mending it may be the recovery's job.
            with suppress(AssertionError):
                self.ground.client.await_write(20)
        *first, last = recovery(run, self._killed)
        for words in first:
            self._must(words)
        operation = self._start(last)
        operation.until(lambda: strikes and operation.scripts())
        if "with --up or --destroy" in operation.output:
            operation = self._start((*last, f"--{command(run)[1]}"))
        return operation

    def _finish(self):
        ground, run = self.ground, self.run
        if run.twist == OLD_STATE:
            self._is_refused_from_the_old_state((*_UP, "--refresh"))
        if run.twist == REVERT:
            ground.ask_for(run.before)
        operation = self._recover()
        if not operation.succeeds() and run.twist == REVERT and "votes in etcd" in operation.output:
            # As that message says.
            ground.ask_for(run.after)
            self._must((*_UP, "--refresh"))
            ground.ask_for(run.before)
            operation = self._start(_UP)
        assert operation.succeeds(), f"the recovery failed:\n{operation.telling}"
        if run.twist == OLD_STATE:
            self._is_refused_from_the_old_state(_DESTROY)

    def _is_refused_from_the_old_state(self, words):
        self.ground.ask_for(self.run.before)
        stale = self._start((*words, "--stack", "lab"), self._old_state)
        assert not stale.succeeds() and "state is out of date" in stale.output, f"it was let in:\n{stale.telling}"
        self.ground.ask_for(self.run.after)

    def _check(self):
        ground, run, shape = self.ground, self.run, self.run.outcome
        if shape == BARE and run.before.by_kubeadm:
            Adopting(ground.lab).holds_no_cluster()
        else:
            checks.hosts_are_bare(ground, [host for host in run.hosts if host not in shape.hosts])
        if shape == BARE:
            checks.stack_is_empty(ground)
            return
        for master in shape.masters:
            until(lambda master=master: ground.kubectl("get", "--raw=/readyz", master=master, check=False) == "ok")
        ground.client.await_write(90)
        verify = self._start(("kubewright", "verify"))
        # After this last check it only waits for its pods to go, which leaves time for the rest.
        verify.until(lambda: "a Service" in verify.output)
        preview = self._start(("pulumi", "preview", "--diff", "--refresh", "--expect-no-changes"))
        self.result["writes"] = checks.writes_are_kept(ground, shape)
        checks.verify_passes(verify)
        checks.nothing_is_left_to_do(preview)
        checks.nodes_are_as_asked(ground, shape)
        checks.members_are_as_asked(ground, shape)
        if run.key:
            checks.key_is_replaced(ground, run, self._old_key)
        if run.operation == "roll":
            checks.hosts_are_rolled(ground, run, self._old_boots)
        if run.twist == PACKAGES:
            checks.packages_are_whole(ground, shape.masters)
        struck = self.result["strikes"][0]["time"]
        self.result["writes_before_fault"] = sum(when < struck for when in ground.client.acknowledged().values())

    def _start(self, words, env=None):
        commands = self.result["commands"]
        commands.append(" ".join(words))
        operation = Operation(self.ground.lab, words, self.logs, f"{len(commands)}-{words[1]}", env)
        self._started.callback(operation.end)
        return operation

    def _must(self, words):
        operation = self._start(words)
        assert operation.succeeds(), f"the recovery failed:\n{operation.telling}"

    @contextmanager
    def _timed(self, phase):
        start = time.monotonic()
        try:
            yield
        finally:
            self.result["seconds"][phase] = round(time.monotonic() - start, 1)
