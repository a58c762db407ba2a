"""One etcd member, and the cluster as that member sees it."""

import json
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kubewright.model.errors import KubewrightError
from kubewright.model.host import paths
from kubewright.model.render.etcd import CLIENT_PORT, ETCDCTL, PEER_PORT
from kubewright.model.spec import url
from kubewright.remote.host import Host, sh
from kubewright.remote.host.call import Call, command

RESTORE = "KUBEWRIGHT_RESTORE"
"""How `kubewright restore` tells the provider, through the `pulumi up` that it runs."""
Change = Literal["add", "promote", "remove", "update"]


@dataclass(frozen=True)
class Listed:
    """A row of the member list."""

    id: str
    name: str
    """Empty until the member has started once."""
    peer: str
    learner: bool


@dataclass(frozen=True)
class Status:
    cluster: str
    id: str
    leader: bool
    version: str
    revision: int


def restore_order(cluster: str) -> dict[str, Any] | None:
    order: dict[str, Any] = json.loads(os.environ.get(RESTORE) or "{}")
    return order if order and order.get("cluster") == cluster else None


def quorum_answers(name: str) -> KubewrightError:
    cause = f"etcd's quorum answers on {name}, and a restore would lose every write since the snapshot"
    harmless = "if only the stack's state was lost, it is back: check it with 'kubewright plan --refresh'"
    return KubewrightError(f"{cause}\n  Next: {harmless}. To lose those writes, add --force")


def _etcdctl(*arguments: str) -> Call:
    return command(*ETCDCTL, "--command-timeout=5s", *arguments)


class Member:
    def __init__(self, host: Host, address: str, data_dir: str) -> None:
        self.host, self.name, self.data_dir = host, host.name, data_dir
        self.peer, self.client = url(address, PEER_PORT), url(address, CLIENT_PORT)

    async def _ask(self, step: str, *arguments: str) -> Any:
        return json.loads(await self.host.run(step, _etcdctl(*arguments, "--write-out=json")))

    async def has_data(self) -> bool:
        return bool(await self.host.run("look for etcd's data", sh.etcd.has_data(self.data_dir)))

    async def is_healthy(self) -> bool:
        """Whether it serves a read that needs the quorum."""
        calls = [command("systemctl", "is-active", "--quiet", "etcd.service"), _etcdctl("get", "health", "--keys-only")]
        return not (await self.host.attempt("ask etcd", *calls)).status

    async def status(self) -> Status:
        status = (await self._ask("ask etcd", "endpoint", "status"))[0]["Status"]
        header = status["header"]
        own = header["member_id"]
        return Status(
            f"{header['cluster_id']:x}", f"{own:x}", status.get("leader") == own, status["version"], header["revision"]
        )

    async def members(self) -> list[Listed]:
        listing = await self._ask("list etcd's members", "member", "list")
        return [
            Listed(f"{row['ID']:x}", row.get("name", ""), row["peerURLs"][0], row.get("isLearner", False))
            for row in listing["members"]
        ]

    async def change(self, verb: Change, *arguments: str) -> str | None:
        """Asks for a change of the members. Returns what etcd said, if it did not confirm it."""
        result = await self.host.attempt("change etcd's members", _etcdctl("member", verb, *arguments))
        return result.stderr.strip().rpartition("\n")[2].removeprefix("Error: ") if result.status else None

    async def hand_over(self, to: str) -> None:
        await self.host.attempt("move etcd's leader", _etcdctl("move-leader", to))

    async def yield_vip(self) -> None:
        await self.host.attempt("hand over the VIP", sh.etcd.yield_vip())

    async def start(self) -> None:
        await self.host.run("start etcd", command("systemctl", "start", "etcd.service"))

    async def permit(self, state: Literal["new", "existing"], members: dict[str, str]) -> None:
        """Let the next start found (`new`) or join (`existing`) a cluster of these members."""
        cluster = ",".join(f"{name}={peer}" for name, peer in members.items())
        await self.host.run("prepare etcd", sh.etcd.write_join(paths.ETCD_JOIN, state, cluster))

    async def forbid(self) -> None:
        await self.host.run("prepare etcd", command("rm", "-f", paths.ETCD_JOIN))

    async def stand_down(self) -> None:
        await self.host.run("stop etcd", sh.etcd.stand_down(self.data_dir, paths.ETCD_JOIN))

    async def use_members(self, others: list["Member"]) -> None:
        """Point this host's API server at other members than its own."""
        urls = ",".join(other.client for other in others)
        await self.host.run("repoint the API server", sh.etcd.use_members(urls))

    async def control_plane(self, action: Literal["start", "stop"]) -> None:
        await self.host.run(f"{action} the control plane", sh.etcd.control_plane(action))

    async def save(self, file: Path) -> None:
        await self.host.run("take a snapshot", sh.etcd.send_snapshot(*ETCDCTL), output=file, timeout=1800)

    async def save_on_host(self, folder: str) -> None:
        await self.host.run("take a snapshot", sh.etcd.keep_snapshot(folder, *ETCDCTL), timeout=1800)

    async def try_flags(self, flags: list[str]) -> None:
        await self.host.run("try the new etcd", sh.etcd.try_flags(f"{paths.BIN}/etcd", *flags))

    async def unpack(self, snapshot: Path) -> None:
        arguments = [
            f"--name={self.name}",
            f"--initial-cluster={self.name}={self.peer}",
            f"--initial-advertise-peer-urls={self.peer}",
            # A new cluster id, so that a member which missed the restore can never join in with its old data.
            f"--initial-cluster-token={secrets.token_hex(8)}",
        ]
        call = sh.etcd.unpack_snapshot(self.data_dir, f"{paths.BIN}/etcdutl", *arguments)
        await self.host.run("unpack the snapshot", call, stdin=snapshot, timeout=1800)

    async def set_aside(self, label: str) -> None:
        """Stops it, and keeps its data as `member.LABEL`."""
        await self.host.run("set etcd's data aside", sh.etcd.set_aside(self.data_dir, label))

    async def adopt_snapshot(self) -> None:
        await self.host.run("restore the snapshot", sh.etcd.adopt_snapshot(self.data_dir))

    async def restored_from(self) -> str:
        """The digest of the snapshot that its data was made from, until that restore has ended."""
        return (await self.host.run("look for etcd's data", sh.etcd.show_restored_from(self.data_dir))).strip()

    async def end_restore(self) -> None:
        await self.host.run("end the restore", sh.etcd.end_restore(self.data_dir))
