"""What is common to every kind of resource: typed properties, outputs, partial state and errors.

A resource's outputs are its inputs, echoed because a delete and a read receive nothing else, and `OUTPUTS_ONLY`.
A worker's are stored without what its template holds, and are made whole again for its kind.
"""

import pkgutil
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kubewright.model.errors import InputError, KubewrightError
from kubewright.model.host.drift import RECORDS, SENTENCES, dump_drift, load_drift
from kubewright.model.state import props, templates
from kubewright.model.state.differences import Difference, differences
from kubewright.model.state.record import NewerState
from kubewright.model.state.status import STATUS
from kubewright.providers.runtime import engine, session
from kubewright.providers.runtime.kind import Kind, Step, known
from kubewright.providers.runtime.sharing import Sharing

_KINDS = {
    "authorities": "authorities:Authorities",
    "claim": "claim:Claim",
    "controlplane": "controlplane:ControlPlane",
    "enrolment": "external_membership:ExternalMembership",
    "etcd": "etcd:Etcd",
    "etcdhost": "etcd.voters:EtcdHost",
    "generation": "generation:Generation",
    "guard": "guard:Guard",
    "introduction": "discovery:Discovery",
    "manifests": "manifests:Manifests",
    "membership": "membership:Membership",
    "node": "node:Node",
    "pool": "pool:Pool",
    "preflight": "preflight:Preflight",
    "rotation": "rotation:Rotation",
    "template": "template:Template",
    "ticket": "join_token:JoinToken",
}
"""Each kind as state names it, to its module and class in `resources/`."""
# A new password or key, or a value that has become secret, is no reason to touch a host.
_ONLY_RECORDED = {"connections", "secretPaths"}
_SHARING = Sharing()
_NO_TEMPLATE = (
    "the files and keys that it was given are not at hand, so the next 'up' checks the host\n"
    "  Next: if the last run failed, run it again. With --target, add --target '**:Template::*'"
)

Values = dict[str, Any]


def configure(config: Callable[[str], str | None]) -> None:
    engine.check_provider()
    engine.widen_thread_pool()
    engine.exit_with_engine()
    engine.allow_detailed_diffs()
    session.configure(config(props.SETTINGS), config(props.MASTERS), config(props.ETCD_HOSTS))


def _kind(values: Values) -> Kind[Any, Any]:
    if values["kind"] not in _KINDS or values["schemaVersion"] > templates.SCHEMA_VERSION:
        raise NewerState
    with session.IMPORTING:
        kind: type[Kind[Any, Any]] = pkgutil.resolve_name(f"kubewright.providers.resources.{_KINDS[values['kind']]}")
    return kind()


def _changed(olds: Values, news: Values) -> set[str]:
    # While any key is rotated, a preview does not know the keyring. `rotation` says whom that concerns.
    aside = props.NEVER_COMPARED | (set() if known(news.get("keyring")) else {"keyring"})
    return {key for key in {*olds, *news} - aside if olds.get(key) != news.get(key)}


@contextmanager
def _reporting() -> Iterator[engine.Call]:
    call = engine.Call.current()
    try:
        yield call
    except KubewrightError as error:
        call.fail(str(error))
    finally:
        call.say("")


def check(olds: Values, news: Values) -> Values:
    with _reporting():
        return _SHARING.checked(_kind(news).check(olds, news))


def differs(stored: Values, wanted: Values) -> bool:
    with _reporting() as call:
        kind = _kind(stored)
        _SHARING.diffed(stored)
        olds, news = map(_SHARING.templates.expand, (stored, wanted))
        asked_for = kind.is_asked_for(olds)
        if refused := kind.refusals(kind.status_schema.load(olds), news):
            raise InputError.listing(refused)
    if news["kind"] in ("claim", "preflight"):
        # These are diffed before any other resource is changed, so every node's key is known by then.
        session.current().remember(olds.get("hostKeys", {}), replace=news["kind"] == "claim")
    kind.diffed(olds)
    paths, unshown = _SHARING.show(changes(olds, news), stored, wanted)
    if unshown:
        call.tell(unshown)
    engine.detail_diff(paths)
    return bool(paths or asked_for or olds.get("unfinished"))


def changes(olds: Values, news: Values) -> Iterator[Difference]:
    closed = {"connections", *_secret_paths(olds), *_secret_paths(news)}
    for key in sorted(_changed(olds, news)):
        yield from differences(key, olds.get(key), news.get(key), closed)


def _secret_paths(values: Values) -> list[str]:
    paths = values.get("secretPaths")
    return paths if isinstance(paths, list) else []


def _step(call: engine.Call, id_: str, olds: Values | None, news: Values) -> Step[Any, Any]:
    kind, was = _kind(news), olds or {}
    session.current().remember(was.get("hostKeys", {}))
    return Step(
        id=id_,
        new=kind.schema.model_validate(news | {"drift": load_drift(news)}),
        old=kind.schema.model_validate(olds | {"drift": load_drift(olds)}) if olds else None,
        unfinished=bool(was.get("unfinished")),
        status=kind.status_schema.load(was),
        secrets=dict(was.get("secrets", {})),
        call=call,
        session=session.current(),
    )


def _outputs(step: Step[Any, Any], inputs: Values, status: Values, *, unfinished: bool = False) -> Values:
    own = {
        STATUS: status,
        "secrets": step.secrets,
        "hostKeys": step.session.host_keys(step.new.connections),
        "unfinished": unfinished,
    }
    outputs = inputs | {key: value for key, value in own.items() if value}
    # Pulumi hides an output only where the input of that name is secret. These are made from the inputs.
    derived = outputs.keys() & {STATUS, "hostKeys"} if _secret_paths(inputs) else ()
    return outputs | {key: engine.as_secret(outputs[key]) for key in derived}


def _pass_fence(kind: Kind[Any, Any], step: Step[Any, Any]) -> None:
    if kind.is_fenced:
        step.session.wait_for(step.session.pass_fence(step.new.cluster))


def apply(id_: str | None, stored: Values | None, wanted: Values) -> tuple[str, Values]:
    with _reporting() as call:
        olds, news = stored and _SHARING.templates.expand(stored), _SHARING.templates.expand(wanted)
        if not (_SHARING.templates.knows(wanted) and _SHARING.templates.knows_keyring(wanted)):
            raise KubewrightError("internal error: its template was not checked in this run")
        kind, step = _kind(news), _step(call, id_ or secrets.token_hex(12), olds, news)
        if olds is None or step.unfinished or kind.is_asked_for(olds) or _changed(olds, news) - _ONLY_RECORDED:
            _pass_fence(kind, step)
            try:
                step.session.wait_for(kind.apply(step))
            except Exception as error:
                if not kind.records_failure:
                    raise
                message = str(error) if isinstance(error, KubewrightError) else f"internal error: {error!r}"
                call.fail(message, (step.id, _outputs(step, wanted, step.status.dump(), unfinished=True)))
        return step.id, _outputs(step, wanted, step.status.dump())


def _look(kind: Kind[Any, Any], step: Step[Any, Any], *, is_whole: bool) -> Values:
    try:
        if is_whole:
            return step.session.wait_for(kind.read(step))
        step.call.warn(f"kept as it was last seen: {_NO_TEMPLATE}")
        return {"drift": [*dict.fromkeys([*step.new.drift, *step.session.wait_for(kind.glance(step))])]}
    except KubewrightError as error:
        # What cannot be reached is not gone.
        step.call.warn(f"kept as it was last seen: {error}")
        return {}


def read(id_: str, outputs: Values) -> tuple[Values, Values]:
    with _reporting() as call:
        kind, is_whole = _kind(outputs), _SHARING.is_at_hand(outputs)
        values = _SHARING.templates.expand(outputs)
        step = _step(call, id_, values, values)
        found = _look(kind, step, is_whole=is_whole)
        drift: Values = dump_drift(found.pop("drift", step.new.drift))
        held = outputs | found
        if found and templates.TEMPLATE in outputs:
            held = _SHARING.templates.reduce(values | found, outputs[templates.TEMPLATE])
        inputs = {key: value for key, value in held.items() if key not in {*props.OUTPUTS_ONLY, SENTENCES}}
        # Drift is told by the names of files and objects.
        hides_names = any(re.fullmatch(r'\w*[oO]bjects|hosts(\["[^"]*"\])?', path) for path in _secret_paths(inputs))
        if hides_names:
            drift = {key: engine.as_secret(value) for key, value in drift.items()}
        # The status as it was stored, in whichever version: rewriting it would show as a change in the refresh.
        outputs = _outputs(step, inputs | drift, outputs.get(STATUS, {}), unfinished=step.unfinished)
        inputs |= {key: value for key, value in drift.items() if key != RECORDS}
        # Pulumi hides what was secret in the old inputs. After a failed update, these are the ones that were tried.
        if step.unfinished:
            secret = {*_secret_paths(inputs), *props.ALWAYS_SECRET}
            return _hidden(outputs, secret), _hidden(inputs, secret)
        return outputs, inputs


def _hidden(value: Any, secret: set[str], path: str = "") -> Any:
    if path in secret or re.fullmatch(r'hosts\[".*"\]\["secretFiles"\]\[".*"\]', path):
        return engine.as_secret(value)
    if isinstance(value, dict):
        return {key: _hidden(item, secret, props.below(path, key)) for key, item in value.items()}
    return value


def delete(id_: str, outputs: Values) -> None:
    with _reporting() as call:
        # A destroy has no template at hand. No delete needs what is in one.
        kind, values = _kind(outputs), _SHARING.templates.expand(outputs)
        step = _step(call, id_, values, values)
        _pass_fence(kind, step)
        step.session.wait_for(kind.delete(step))
