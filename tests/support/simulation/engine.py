"""Calls the provider as Pulumi's engine would: refresh, preview, creates and updates by dependency, then deletes."""

import asyncio
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

from kubewright.cli.plan.planning import make_plan
from kubewright.cli.plan.preview import Preview
from kubewright.model.errors import NodeError
from kubewright.model.host.checks import Problem
from kubewright.model.state.props import SETTINGS, Settings
from kubewright.model.state.status import STATUS
from kubewright.providers.runtime import engine, lifecycle, session
from kubewright.providers.runtime.sharing import Sharing
from kubewright.remote import together
from kubewright.remote.host.survey import Survey, gather_facts
from kubewright.remote.kubernetes import api
from support.simulation import clock
from support.simulation.faults import Killed
from support.simulation.program import Later


@dataclass(frozen=True)
class Stored:
    id: str
    inputs: dict
    outputs: dict
    after: list


@dataclass
class State:
    resources: dict = field(default_factory=dict)
    program: object = None
    """The last that ran, for the provider's config."""

    def copy(self):
        return State(dict(self.resources), self.program)


class Failed(Exception):
    def __init__(self, message, partial=None):
        super().__init__(message)
        self.partial = partial


class _Call:
    def say(self, _):
        pass

    tell = say

    def warn(self, text):
        _Session.now.network.warnings.append(text)

    def fail(self, message, partial=None):
        raise Failed(message, partial)


async def _nothing(*_):
    pass


class _Session(session.Session):
    distributor = SimpleNamespace(bring=_nothing, send_ahead=lambda *_: None, offer=lambda *_: None)
    now = None

    def __init__(self, program, network, loop):
        super().__init__(Settings.model_validate_json(program.settings), program.masters, program.etcd_hosts)
        self._loop, self.network, self.host, self.beside = loop, network, network.host, []
        # It stands for a new process.
        _Session.now, lifecycle._SHARING = self, Sharing()

    def host_keys(self, _):
        return {}

    def wait_for(self, work):
        """The provider's calls block, so those that the engine makes at once are nested here."""
        task = self._loop.create_task(work)
        while self.beside and work.__name__ != "pass_fence":
            self.beside.pop()()
        return task.result() if task.done() else self._loop.run_until_complete(task)


async def _survey(survey, hosts, _witnesses):
    """A host that answers passes every check."""
    problems = []
    for host in hosts:
        try:
            survey.facts[host.name] = await gather_facts(host, [])
        except NodeError as error:
            problems.append(Problem(host.name, error.step, error.cause, error.advice))
    return problems


@contextmanager
def without_the_engine():
    time = SimpleNamespace(monotonic=lambda: asyncio.get_running_loop().time())
    no_thread = SimpleNamespace(start=lambda: None)
    stand_ins = [
        (engine.Call, "current", _Call),
        (lifecycle, "_SHARING", None),
        (engine, "as_secret", lambda value: value),
        (session, "current", lambda: _Session.now),
        (session, "threading", SimpleNamespace(RLock=session.threading.RLock, Thread=lambda **_: no_thread)),
        (asyncio, "new_event_loop", lambda: SimpleNamespace(run_forever=None)),
        (asyncio, "as_completed", clock.as_completed),
        (together, "time", time),
        (api, "time", time),
        (Survey, "run", _survey),
        (Survey, "package_files", lambda _: []),
    ]
    with ExitStack() as stack:
        for stand_in in stand_ins:
            stack.enter_context(patch.object(*stand_in))
        yield


class Run:
    """One `pulumi up`, or with no program a `pulumi destroy`. It changes `state` as it goes."""

    def __init__(self, state, program, network, random):
        self._state, self._program, self._network, self._random = state, program, network, random
        self._loop, self._steps, self.errors = clock.Loop(), [], []

    def plan(self, abandoned):
        """What `kubewright plan` makes of this run's preview."""
        settings = {"type": "pulumi:providers:pulumi-python", "inputs": {SETTINGS: self._program.settings}}
        steps = [
            {"op": "same", "urn": "c", "newState": {"type": "kubewright:index:Cluster"}},
            {"op": "same", "urn": "provider", "newState": settings | {"custom": True, "parent": "c"}},
        ]
        for op, (kind, name), old, news in self._steps:
            common = {"type": f"pulumi-python:dynamic/kubewright:{kind}", "custom": True, "parent": "c"}
            step = {"op": op, "urn": f"stack::project::{kind}::{name}"}
            step |= {"oldState": common | {"inputs": old.inputs, "outputs": old.outputs}} if old else {}
            steps.append(step | ({"newState": common | {"inputs": news}} if news else {}))
        return make_plan(Preview.read({"steps": steps}), abandoned)

    def perform(self, *, refresh):
        try:
            if refresh and self._state.program:
                self._refresh()
            if self._program:
                self._up()
            else:
                _Session(self._state.program, self._network, self._loop)
                skipped = [key for key in self._state.resources if key[0] in ("membership", "etcdhost")]
                self._delete(self._state.resources, skipped)
        except Failed as refusal:
            self.errors.append(str(refusal))
        finally:
            # What a task has left behind ends with the provider's process.
            is_killed, self._network.is_killed = self._network.is_killed, True
            if tasks := asyncio.all_tasks(self._loop):
                self._loop.run_until_complete(asyncio.wait(tasks))
            self._network.is_killed = is_killed
            self._loop.close()

    @property
    def _goes_on(self):
        return not (self.errors or self._network.is_killed or self._network.site.violation)

    def _refresh(self):
        _Session(self._state.program, self._network, self._loop)

        def read(key):
            old = self._state.resources[key]
            outputs, inputs = lifecycle.read(old.id, old.outputs)
            self._state.resources[key] = replace(old, inputs=inputs, outputs=outputs)

        self._at_once([partial(read, key) for key in reversed(self._state.resources)])

    def _up(self):
        _Session(self._program, self._network, self._loop)
        held, todo = self._state.resources, {}
        for one in self._program.resources:
            old = held.get(one.key)
            news = lifecycle.check(old.inputs if old else {}, self._resolved(one.inputs))
            op = "create" if old is None else "update" if lifecycle.differs(old.outputs, news) else "same"
            self._steps.append((op, one.key, old, news))
            todo[one.key] = one, op, news
        removed = [key for key in held if key not in todo]
        self._steps += [("delete", key, held[key], None) for key in removed]
        self._state.program = self._program if self._goes_on else self._state.program
        while todo and self._goes_on:
            ready = [key for key, (one, _, _) in todo.items() if todo.keys().isdisjoint([*one.after, *one.waits])]
            self._at_once([partial(self._register, *todo.pop(key)) for key in self._some(ready)])
        self._delete(removed)

    def _resolved(self, inputs):
        def value(one):
            source = self._state.resources.get(one.source)
            return one.read(source.outputs.get(STATUS)) if source else None

        return {key: value(one) if isinstance(one, Later) else one for key, one in inputs.items()}

    def _register(self, one, op, news):
        held = self._state.resources
        old = held.get(one.key)
        if late := {key: value for key, value in one.inputs.items() if isinstance(value, Later)}:
            news = news | self._resolved(late)
            op = op if op != "same" or not lifecycle.differs(old.outputs, news) else "update"
        if op == "same":
            held[one.key] = Stored(old.id, news, old.outputs, one.after)
            return
        try:
            id_, outputs = lifecycle.apply(old and old.id, old and old.outputs, news)
        except Failed as failure:
            if failure.partial and not self._network.is_killed:
                held[one.key] = Stored(failure.partial[0], old.inputs if old else news, failure.partial[1], one.after)
            raise
        if not self._network.is_killed:
            held[one.key] = Stored(id_, news, outputs, one.after)

    def _delete(self, keys, skipped=()):
        held, todo = self._state.resources, list(keys)

        def delete(key):
            if key not in skipped:
                lifecycle.delete(held[key].id, held[key].outputs)
            if not self._network.is_killed:
                del held[key]

        while todo and self._goes_on:
            needed = {other for key in todo for other in held[key].after}
            wave = self._some([key for key in todo if key not in needed])
            todo = [key for key in todo if key not in wave]
            self._at_once([partial(delete, key) for key in wave])

    def _some(self, ready):
        self._random.shuffle(ready)
        return ready if self._random.random() < 0.7 else ready[:1]

    def _at_once(self, calls):
        def guarded(call):
            try:
                call()
            except Failed as failure:
                self.errors.append(str(failure))
            except Killed:
                pass

        beside = _Session.now.beside = [partial(guarded, call) for call in calls]
        while beside:
            beside.pop()()
