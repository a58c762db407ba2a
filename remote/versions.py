"""The versions that a master really runs, which after a failed run are not those in state."""

import re

from kubewright.remote.host import Host

_PROGRAMS = {"kubernetes": "kube-apiserver", "etcd": "etcd"}


async def running_versions(host: Host) -> dict[str, str]:
    found = {}
    for component, program in _PROGRAMS.items():
        result = await host.attempt("ask for versions", [("running_version", program)], script="facts")
        if version := re.search(r"\d+\.\d+\.\d+", result.stdout):
            found[component] = version[0]
    return found
