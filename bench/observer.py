"""observer.py DISK KUBECONFIG ADDRESS NODES: times a cluster from outside, in the same way whoever builds it.

Runs on the lab's network. Prints a line of JSON as each Node becomes Ready, and one when the cluster's DNS answers.
"""

import base64
import http.client
import json
import socket
import ssl
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import yaml

DNS = "10.96.0.10"
_PAUSE = 0.1
_QUERY = (
    bytes.fromhex("000101000001000000000000")
    + b"".join(bytes([len(label)]) + label for label in b"kubernetes.default.svc.cluster.local.".split(b"."))
    + bytes.fromhex("00010001")
)


def report(event: str) -> None:
    sys.stdout.write(json.dumps({"event": event, "at": time.time()}) + "\n")
    sys.stdout.flush()


def credentials(disk: Path, kubeconfig: str) -> ssl.SSLContext:
    config = yaml.safe_load((disk / kubeconfig.lstrip("/")).read_text())
    fields = config["clusters"][0]["cluster"] | config["users"][0]["user"]

    def pem(key: str) -> bytes:
        return (disk / fields[key][1:]).read_bytes() if key in fields else base64.b64decode(fields[f"{key}-data"])

    context = ssl.create_default_context(cadata=pem("certificate-authority").decode())
    with tempfile.NamedTemporaryFile() as file:
        file.write(pem("client-certificate") + pem("client-key"))
        file.flush()
        context.load_cert_chain(file.name)
    return context


def await_nodes(disk: Path, kubeconfig: str, address: str, count: int) -> None:
    ready: set[str] = set()
    while True:
        # The kubeconfig may be absent or half written, and the API server not up yet.
        with suppress(OSError, http.client.HTTPException, yaml.YAMLError, TypeError, KeyError):
            socket.create_connection((address, 6443), timeout=1).close()
            connection = http.client.HTTPSConnection(address, 6443, context=credentials(disk, kubeconfig))
            connection.request("GET", "/api/v1/nodes?watch=true")
            response = connection.getresponse()
            for line in response if response.status == 200 else ():
                node = json.loads(line)["object"]
                conditions = {one["type"]: one["status"] for one in node["status"].get("conditions", [])}
                if conditions.get("Ready") == "True" and (name := node["metadata"]["name"]) not in ready:
                    ready.add(name)
                    report(name)
                if len(ready) == count:
                    return
        time.sleep(_PAUSE)


def await_dns() -> None:
    while True:
        # From a new port each time, or connection tracking would remember that the last query went nowhere.
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.settimeout(_PAUSE)
            sock.sendto(_QUERY, (DNS, 53))
            if int.from_bytes(sock.recv(512)[6:8]):
                return report("dns")
        time.sleep(_PAUSE)


if __name__ == "__main__":
    threading.Thread(target=await_dns).start()
    report("watching")
    await_nodes(Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4]))
