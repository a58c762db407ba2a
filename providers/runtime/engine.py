"""The reaches into Pulumi's internals. Each is checked at start-up, or it would fail unseen in the middle of a run."""

import asyncio
import contextlib
import inspect
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from types import FrameType
from typing import Any, NoReturn

import grpc
import pulumi

from kubewright.model.errors import InputError

TESTED_SDK = "3.272.0"
_WORKERS = 256
_REPORTED = 32
"""The exit status by which a program fails with nothing to add."""
_detail = threading.local()


class _Report(Exception):
    """The SDK prints an error's type before its message. This makes that a word which reads well."""

    __module__, __qualname__ = "builtins", "kubewright"


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back


def _engine_address() -> str | None:
    return next((word for word in sys.argv[1:] if word.startswith("127.0.0.1:")), None)


def check_program() -> None:
    _require(
        {
            "sending resources early": lambda: import_module("pulumi.runtime.sync_await")._sync_await,
            "the search for cycles": lambda: hasattr(
                Acyclic, import_module("pulumi.runtime.resource_cycle_breaker")._DEPENDENCIES_PROPERTY
            ),
        }
    )


def check_provider() -> None:
    """Call while serving a request."""
    try:
        _require(
            {
                "recording a failed step": lambda: (
                    Call.current().context.set_trailing_metadata and _init_failed("", "", {"a": {"b": 1}})
                ),
                "keeping outputs secret": lambda: import_module("pulumi.runtime.rpc").is_rpc_secret(as_secret(1)),
                "the engine's address": _engine_address,
                "showing progress": lambda: _engine().Log and _log_request("", "WARNING", "", ephemeral=True),
                "serving many hosts at once": lambda: (
                    _executor()._max_workers and _executor()._work_queue and _executor()._adjust_thread_count
                ),
                "showing diffs": lambda: vars(sys.modules["__main__"])["proto"].DiffResponse().detailedDiff is not None,
            }
        )
    except InputError as error:
        Call().fail(str(error))


def _require(reaches: Mapping[str, Callable[[], object]]) -> None:
    def works(reach: Callable[[], object]) -> bool:
        try:
            return bool(reach())
        except Exception:
            return False

    if broken := [name for name, reach in reaches.items() if not works(reach)]:
        raise InputError(
            f"Pulumi's Python SDK {metadata.version('pulumi')} has changed what kubewright relies on for: "
            f"{', '.join(broken)}. Nothing was changed\n"
            f"  Next: upgrade kubewright, or run '{sys.executable} -m pip install pulumi=={TESTED_SDK}'"
        )


def as_secret(value: Any) -> dict[str, Any]:
    """For a provider's outputs: Pulumi's wire form of a secret."""
    return {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": value}


def send_declared(last: pulumi.Resource, limit: float) -> bool:
    """For the program: sends the engine what has been declared, where the SDK would wait for the program's end.

    Says whether `last` was registered within the limit. An SDK that has sent nothing by the end waits by polling all
    outputs whenever one resolves, which takes time quadratic in the number of nodes.
    """

    async def sending() -> bool:
        registered = asyncio.ensure_future(last.urn.is_known())
        # A failure is the SDK's to report.
        registered.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([registered], timeout=limit)
        # For what was waiting for it to be sent too.
        await asyncio.sleep(0.005)
        return registered.done()

    from pulumi.runtime.sync_await import _sync_await

    return bool(_sync_await(sending()))


def end_quietly_on_interrupt() -> None:
    """For the program: after a failed step a current engine interrupts it, and a traceback would bury the error."""
    # Only the main thread may, and an inline program runs on another.
    with contextlib.suppress(ValueError):
        signal.signal(signal.SIGINT, lambda *_: os._exit(_REPORTED))


class Acyclic:
    """For resources that cannot be part of a cycle: the SDK's search for one ends at them.

    It searches anew for each dependency, and every node depends on the CNI, which depends on every node.
    """

    _direct_computed_dependencies = property(lambda _: set(), lambda _self, _value: None)


def _executor() -> Any:
    return next(found for frame in _frames() if (found := frame.f_locals.get("executor_reference")))()


def widen_thread_pool() -> None:
    """The SDK serves four calls at once. Call from one of its threads."""
    executor = _executor()
    executor._max_workers = _WORKERS
    # Only a new call starts a thread. In a refresh none may come, while the four wait for a Template that is queued.
    for _ in range(executor._work_queue.qsize()):
        executor._adjust_thread_count()


@cache
def exit_with_engine() -> None:
    """A killed engine leaves its provider running, which would go on changing hosts behind the next run's back."""
    if not (address := _engine_address()):
        return

    def watch() -> None:
        while True:
            time.sleep(0.5)
            try:
                socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=5).close()
            except ConnectionRefusedError:
                os._exit(1)
            except OSError:
                continue

    threading.Thread(target=watch, daemon=True).start()


class _DetailedProtocol:
    """Stands in for the SDK's `proto` module in its server, to add to a diff what a provider cannot return."""

    def __init__(self, proto: Any) -> None:
        self._proto = proto

        def respond(**fields: Any) -> Any:
            response = proto.DiffResponse(**fields)
            for path, kind in vars(_detail).pop("paths", {}).items():
                response.detailedDiff[path].kind = response.detailedDiff[path].Kind.Value(kind)
                response.hasDetailedDiff = True
            return response

        vars(respond).update(proto.DiffResponse.DiffChanges.items())
        self.DiffResponse = respond

    def __getattr__(self, name: str) -> Any:
        return getattr(self._proto, name)


@cache
def allow_detailed_diffs() -> None:
    """Without one, `pulumi preview --diff` prints every unchanged file of a resource around the one that changed."""
    server = vars(sys.modules["__main__"])
    server["proto"] = _DetailedProtocol(server["proto"])


def detail_diff(paths: dict[str, str]) -> None:
    """For the diff that this thread is serving: property paths, each to ADD, DELETE or UPDATE."""
    _detail.paths = paths


@cache
def _engine() -> Any:
    from pulumi.runtime.proto import engine_pb2_grpc

    channel = grpc.insecure_channel(_engine_address(), options=[("grpc.enable_http_proxy", 0)])
    return engine_pb2_grpc.EngineStub(channel)


@dataclass
class Call:
    """The engine's request that is being served, which the SDK does not hand to a provider."""

    urn: str = ""
    context: Any = None
    _shown: str = field(default="", init=False)

    @classmethod
    def current(cls) -> "Call":
        for frame in _frames():
            context, request = frame.f_locals.get("context"), frame.f_locals.get("request")
            if isinstance(context, grpc.ServicerContext) and hasattr(request, "urn"):
                return cls(getattr(request, "urn", ""), context)
        return cls()

    def say(self, text: str) -> None:
        """Shown on the resource's row until the next message, even once the step has ended. Empty text clears it."""
        if text != self._shown:
            self._shown = text
            self._log(text, "INFO", ephemeral=True)

    def tell(self, text: str) -> None:
        self._log(text, "INFO", ephemeral=False)

    def warn(self, text: str) -> None:
        if not self._log(text, "WARNING", ephemeral=False):
            print(f"warning: {text}", file=sys.stderr)

    def _log(self, text: str, severity: str, *, ephemeral: bool) -> bool:
        if not _engine_address():
            return False
        try:
            _engine().Log(_log_request(text, severity, self.urn, ephemeral=ephemeral), timeout=5)
        except grpc.RpcError:
            return False
        return True

    def fail(self, message: str, partial: tuple[str, dict[str, Any]] | None = None) -> NoReturn:
        """With an id and outputs, the engine records the resource as partly made, and updates it on the next run."""
        if partial and self.context:
            self.context.set_trailing_metadata([("grpc-status-details-bin", _init_failed(message, *partial))])
        sys.tracebacklimit = 0
        raise _Report(message) from None


def _log_request(text: str, severity: str, urn: str, *, ephemeral: bool) -> Any:
    from pulumi.runtime.proto import engine_pb2

    return engine_pb2.LogRequest(severity=getattr(engine_pb2, severity), message=text, urn=urn, ephemeral=ephemeral)


def _init_failed(message: str, id_: str, outputs: dict[str, Any]) -> bytes:
    from google.rpc import status_pb2
    from pulumi.runtime.proto import provider_pb2

    detail = provider_pb2.ErrorResourceInitFailed(id=id_, reasons=[message])
    detail.properties.update(outputs)
    status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message="the step failed")
    status.details.add().Pack(detail)
    return bytes(status.SerializeToString())
