"""The faults. Each strikes, proves that it took hold, and heals. It returns when it struck, or None if too late."""

import re
import sys
import time

_DROP_SSH = "table inet chaos { chain input { type filter hook input priority -10; tcp dport 22 drop; }; }\n"
_DROP_PEERS = """table inet chaos {{
    chain input {{ type filter hook input priority -10; ip saddr {{ {0} }} drop; }}
    chain output {{ type filter hook output priority -10; ip daddr {{ {0} }} drop; }}
}}
"""
_CONNECT = "import socket, sys; socket.create_connection((sys.argv[1], 22), 1)"


def kill(ground, operation, node, outage):
    struck = _now(operation)
    operation.end()
    return struck


def ssh(ground, operation, node, outage):
    sessions = ground.sh(node, "nft -f - && ss -Htnp state established 'sport = :22'", input=_DROP_SSH)
    struck = _now(operation)
    ground.lab.exec(node, "sh", "-c", 'kill -9 "$@"', "-", *set(re.findall(r"pid=(\d+)", sessions)), check=False)
    assert "timed out" in ground.lab.run(sys.executable, "-c", _CONNECT, ground.lab.address(node), check=False).stderr
    operation.wait(outage - 1)
    ground.sh(node, "nft delete table inet chaos")
    return struck


def partition(ground, operation, node, outage):
    peers = [ground.lab.address(other) for other in ground.lab.nodes if other != node]
    ground.sh(node, "nft -f -", input=_DROP_PEERS.format(", ".join(peers)))
    struck = _now(operation)
    assert ground.lab.exec(node, "timeout", "1", "bash", "-c", f"</dev/tcp/{peers[0]}/22", check=False).returncode
    operation.wait(outage - 1)
    ground.sh(node, "nft delete table inet chaos")
    return struck


def power(ground, operation, node, outage):
    struck = _now(operation)
    ground.lab.stop(node)
    ground.disks[node].lose_cache()
    assert not ground.lab.is_on(node)
    operation.wait(outage)
    ground.lab.start(node)
    return struck


def disk(ground, operation, node, outage):
    ground.disks[node].fill()
    struck, end, refused = _now(operation), time.monotonic() + outage, False
    # What the host frees meanwhile is taken too.
    while time.monotonic() < end:
        if not refused:
            probe = "head -c 65536 /dev/zero >/var/tmp/probe; rm -f /var/tmp/probe"
            refused = "No space left" in ground.lab.exec(node, "sh", "-c", probe, check=False).stderr
        ground.disks[node].fill()
        time.sleep(0.05)
    ground.disks[node].free()
    assert refused, f"{node} could still write"
    return struck


def _now(operation):
    return time.time() if operation.running else None


STRIKES = {"kill": kill, "ssh": ssh, "power": power, "disk": disk, "partition": partition}
