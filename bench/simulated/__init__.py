"""Hosts that exist only as files, so that the real Pulumi, program and provider can be run at any size.

In the provider's process, this takes the place of SSH. A host answers at once, and nothing is sent to it.
"""

import base64
import hashlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kubewright.model.errors import Unreachable
from kubewright.providers.runtime.session import Session
from kubewright.remote.host import BlankHost, Host
from kubewright.remote.host.call import Call
from kubewright.remote.streams import Result

from .api import Api
from .machine import Machine

_KEY_PREFIX = b"\0\0\0\x0bssh-ed25519\0\0\0\x20"


def install(folder: Path) -> None:
    """`folder` has a file for each machine, and `visits`, which gets a line for each script that one is sent."""
    machines: dict[str, Machine] = {}
    visits, host_of = (folder / "visits").open("a", buffering=1), Session.host

    def machine(name: str) -> Machine:
        if name not in machines:
            machines[name] = Machine.load(folder, name)
        return machines[name]

    api = Api(folder, machine)

    async def attempt(host: Host, step: str, *calls: Call, stdin: Any = b"", **_: Any) -> Result:
        target = machine(host.name)
        visits.write(f"{host.name} {step}\n")
        if target.is_down:
            raise Unreachable(host.name, step, "it does not answer", "start it")
        if host._cluster and not target.claim:
            raise BlankHost(host.name, step, "the host is blank", "run 'pulumi up --refresh'")
        said = [
            api.kubectl(call.words[2:], stdin) if call.words[0].endswith("/kubectl") else target.run(*call.words)
            for call in calls
        ]
        target.save()
        return Result(0, "".join(f"{text}\n" for text in said if text), "")

    def host(session: Session, connection: str, cluster: str | None) -> Host:
        """With a host key, since state has one for each node."""
        found = host_of(session, connection, cluster)
        key = base64.b64encode(_KEY_PREFIX + hashlib.sha256(found.name.encode()).digest()).decode()
        session.remember({found.name: f"ssh-ed25519 {key}"})
        return found

    Host.attempt, Session.host = attempt, host  # type: ignore[method-assign,assignment]
    sys.addaudithook(_loopback_only)


def _loopback_only(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.connect" and isinstance(arguments[1], tuple) and arguments[1][0] != "127.0.0.1":
        raise PermissionError(f"a simulated run tried to reach {arguments[1][0]}")


def environment(folder: Path) -> Mapping[str, str]:
    """For a `pulumi` whose hosts are the machines in this folder."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(
        "import pathlib, sys\n"
        "if 'pulumi.dynamic' in sys.orig_argv:\n"
        f"    sys.path.append({str(Path(__file__).parents[2])!r})\n"
        "    from bench.simulated import install\n"
        "    install(pathlib.Path(__file__).parent)\n"
    )
    return {"PYTHONPATH": str(folder)}
