"""A model of etcd's members, on scripted hosts. It asserts that no step costs the quorum or the data.

`support.simulation` puts whole machines around it.
"""

import base64
import json
import re

from kubewright.model.errors import NodeError, Unreachable
from kubewright.remote.streams import Result
from support.scripted import ScriptedHost

QUOTA = 2**30
NOSPACE, CORRUPT = 1, 2
REFUSED = Result(1, "", "Error: refused")


class Violation(AssertionError):
    def __init__(self, invariant, text):
        super().__init__(f"{invariant}: {text}")
        self.invariant = invariant


def address(name):
    return f"192.0.2.{ord(name)}"


def peer(name):
    return f"https://{address(name)}:2380"


def client(name):
    return f"https://{address(name)}:2379"


class Cluster:
    """Hosts are named by one letter. `fault` is the number of a step, and whether it takes effect before it fails."""

    def __init__(
        self,
        members="",
        *,
        stopped="",
        blank="",
        gone="",
        moved="",
        cut_off="",
        corrupt="",
        false="",
        alarms=(),
        uses=(),
    ):
        """etcd lists the `moved` at an old address, and the `cut_off` at one that they no longer hold.

        The `corrupt` do not start, and say why once they have tried. The `false` each serve data of their own.
        """
        self._last_id, self.steps, self.fault, self.events = 0, 0, None, []
        self.members, self.peers, self.unnamed = {}, {}, set()
        """Each member's id and listed URL, and those that have never started."""
        for name in members:
            self.enlist(name, peer(name.upper() if name in moved + cut_off else name))
        self.learners, self.permits, self.gone, self.leader = set(), {}, set(gone), members[:1]
        self.data = set(members) - set(blank)
        self.up = self.data - set(stopped) - self.gone - set(cut_off) - set(corrupt)
        self.corrupt, self.false, self.tried = set(corrupt), set(false), set(corrupt) - set(stopped)
        self.alarms, self.size = list(alarms), 1
        self.never_catches_up = False
        self.uses = dict(uses)
        """For each master that is watched, the members that its API server reaches."""

    @property
    def voters(self):
        return set(self.members) - self.learners

    @property
    def at_old_address(self):
        return {name for name, listed in self.peers.items() if listed != peer(name)}

    @property
    def connected(self):
        """The members that run, and reach each other."""
        return self.up

    @property
    def serving(self):
        voters = self.voters
        found = voters & self.connected
        return found if 2 * len(found) > len(voters) else set()

    @property
    def has_quorum(self):
        return bool(self.serving)

    def require(self, invariant, holds, text):
        if not holds:
            raise Violation(invariant, text)

    def enlist(self, name, url):
        self._last_id += 1
        self.members[name], self.peers[name] = self._last_id, url

    def found(self, name, url):
        self.require("data", not self.members, f"{name} founded a second cluster")
        self.enlist(name, url)
        self.leader = name

    def strip(self, name):
        """Stops it, and takes its data away."""
        self.require("voter", name not in self.voters, f"{name} lost its data while it had a vote")
        for table in (self.up, self.data, self.corrupt, self.false, self.tried):
            table.discard(name)
        self.permits.pop(name, None)

    def host(self, name):
        return ScriptedHost(name, lambda step, words: self.step(name, lambda: self._answer(name, words)))

    def step(self, name, action):
        if name in self.gone:
            raise Unreachable(name, "connect", "no route", "look")
        self.steps += 1
        number, takes_effect = self.fault or (0, False)
        had_quorum = self.has_quorum
        answer = action() if number != self.steps or takes_effect else None
        self.require("quorum", self.has_quorum or not had_quorum, self.events)
        if number == self.steps:
            raise NodeError(name, "step", "injected", "run it again")
        return answer

    def start(self, name):
        if name in self.at_old_address and len(self.members) > 1:
            raise NodeError(name, "start etcd", "its peers look for it at its old address", "look")
        if name in self.corrupt:
            self.tried.add(name)
            raise NodeError(name, "start etcd", "it keeps exiting", "look")
        if name in self.up:
            assert self.voters <= self.up, f"{name} was restarted while a member was down"
            assert self.leader != name or len(self.voters) == 1, "the leader was restarted"
        elif name not in self.data and self.permits[name] == "new":
            self.found(name, peer(name))
        assert name in self.members
        self.events.append(f"{'restart' if name in self.up else 'start'} {name}")
        self.data.add(name)
        self.up.add(name)
        self.unnamed.discard(name)

    def _answer(self, name, words):
        match [word for word in words if not word.startswith("--")]:
            case ["has_data", _]:
                return "yes" if name in self.data else ""
            case ["systemctl", "is-active", _]:
                return "" if name in self.up else REFUSED
            case ["systemctl", "start", _]:
                return None if name in self.up or name not in self.members else self.start(name)
            case ["write_join", _, state, _]:
                self.permits[name] = state
            case ["rm", *_]:
                self.permits.pop(name, None)
            case ["stand_down" | "set_aside" as how, *_]:
                self.strip(name)
                if how == "set_aside":
                    self.events.append(f"set aside {name}")
            case ["show_text", _]:
                flag = f"--etcd-servers={','.join(map(client, self.uses[name]))}" if name in self.uses else ""
                return base64.b64encode(flag.encode()).decode() + "\n"
            case ["use_members", urls] if name in self.uses:
                self.uses[name] = {one for one in self.members if client(one) in urls.split(",")} or {name}
                self.events.append(f"repoint {name}")
            case ["use_members" | "await_unit" | "yield_vip" | "/usr/local/bin/kubectl", *_]:
                pass
            case ["find_in_etcd_log", *patterns]:
                return next(one for one in patterns if re.search(one, "wal: crc mismatch")) * (name in self.tried)
            case ["show_etcd_room", _]:
                return f"quota {QUOTA}\nfree {QUOTA // 2}\n"
            case _:
                return self.etcdctl(name, words[1:])

    def etcdctl(self, name, arguments):
        if name not in self.serving:
            return REFUSED
        if "get" in arguments:
            return ""
        by_id = {f"{number:x}": member for member, number in self.members.items()}
        url = arguments[-1].removeprefix("--peer-urls=")
        match request := [word for word in arguments if not word.startswith("--")]:
            case ["endpoint", "status"]:
                header = {"cluster_id": 1, "member_id": self.members[name], "revision": 1}
                status = {"header": header, "leader": self.members.get(self.leader), "version": "3.5.30"}
                return json.dumps([{"Status": status | {"dbSize": self.size, "dbSizeInUse": self.size}}])
            case ["endpoint", "health"]:
                urls = {
                    one: url.replace(":2380", ":2379") for one, url in self.peers.items() if one not in self.unnamed
                }
                return json.dumps([{"endpoint": url, "health": one in self.serving} for one, url in urls.items()])
            case ["endpoint", "hashkv"]:
                return json.dumps([{"HashKV": {"hash": ord(name) if name in self.false else 1}}])
            case ["alarm", "list"]:
                return json.dumps({"alarms": [{"alarm": number} for number in self.alarms]})
            case ["alarm", "disarm"]:
                self.alarms.clear()
                self.events.append("disarm")
                return ""
            case ["compact", _]:
                return ""
            case ["defrag"]:
                assert self.voters <= self.up, f"{name} was defragmented while a member was down"
                assert self.leader != name or len(self.voters) == 1, "the leader was defragmented"
                self.events.append(f"defrag {name}")
                return ""
            case ["member", "list"]:
                return json.dumps({"members": [self._row(member) for member in self.members]})
            case ["move-leader", number] if number in by_id:
                self.leader = by_id[number]
                return ""
            case ["member", "add", new] if (
                new not in self.members and not self.learners and self.voters == self.serving
            ):
                self.enlist(new, url)
                self.learners.add(new)
                self.unnamed.add(new)
            case ["member", "promote", number] if (
                by_id.get(number) in self.learners & self.connected and not self.never_catches_up
            ):
                self.learners.remove(by_id[number])
            case ["member", "remove", number] if number in by_id:
                self.check_removal(by_id[number])
                del self.members[by_id[number]], self.peers[by_id[number]]
                for table in (self.learners, self.unnamed, self.up):
                    table.discard(by_id[number])
            case ["member", "update", number] if number in by_id:
                self.peers[by_id[number]] = url
            case _:
                return REFUSED
        self.events.append(f"{request[1]} {by_id.get(request[2], request[2])}")
        return ""

    def check_removal(self, name):
        if name in self.at_old_address & self.up:
            assert self.voters <= self.up, "a serving member was removed while another was down"
        if name in self.up:
            left = (self.voters & self.up) - {name}
            assert all(left & set(used) for used in self.uses.values()), "an API server lost its last member"

    def _row(self, member):
        row = {"ID": self.members[member], "peerURLs": [self.peers[member]], "isLearner": member in self.learners}
        return row if member in self.unnamed else row | {"name": member}


class Staged:
    """Stands for a member's Convergence."""

    def __init__(self, cluster, name, disturbs):
        self._cluster, self._name, self.disturbs = cluster, name, disturbs and name in cluster.data

    async def replan(self):
        return self

    async def apply(self, *, reversible, before_check=None):
        if self.disturbs or self._name not in self._cluster.up:
            self._cluster.step(self._name, lambda: self._cluster.start(self._name))
        if before_check:
            await before_check()
