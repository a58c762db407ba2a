"""Files that release 0.1 wrote differently, though what it started from them serves just as well.

It kept its scripts in another folder, and started HAProxy and keepalived directly. Both fail only under SELinux, and
then at the start. Its controller manager lacked a flag that only speeds up the start. So a unit that is running from
them gets the new files, and uses them when it next starts.
"""

import re
from collections.abc import Mapping

from kubewright.model.host import paths
from kubewright.model.host.state import File

_LIB = "/usr/local/lib/kubewright"
_SCRIPTS = {
    "before-keepalived.sh": "1add3e43868f49ed2699af898e4fe13c0d7fbb00418956be39595415be4d2d18",
    "before-kubelet.sh": "942ab23f1a9b7ba56f77217cbf70cf2e0c7147b36be71b32e68cd348c8133b8d",
    "block.sh": "9a387fb8d04019c4f4aa4c26a1de73bf8e47e9003263d78274db15a7ec9f322f",
    "prepare.sh": "aeac1d653353f45be982d68f70232d27b6536a1fdfd50c16d51d9290e07ac243",
    "routes.sh": "0d740adc67dc177c4ec796b5bdf8e569b3e28fcbc853ce1a49ebc61edb7c3eab",
    "snapshots.sh": "c9f5c6ca5a186f3c8dcb9e5d019a78ba04108972a753cb7b47c5309d5b71105c",
    "swap-off.sh": "53d91740b0250ea3feb92d9328039369503f5c0df2e4d703dab26b88e4a0544a",
}
"""With their digests in 0.1. Take one out when a change to it must reach units that are running."""
_MOVED = "|".join(map(re.escape, [*_SCRIPTS, "approve.awk", "approver.sh", "cri-ready.sh", "follow.sh"]))
_BURST = "  --kube-api-burst=200 \\\n"
_CONTEXT = "SELinuxContext=-system_u:system_r:unconfined_service_t:s0"


def moved(text: str) -> str:
    """A user's path or unit that names a script where 0.1 kept it, with the place where it is now."""
    return re.sub(rf"{_LIB}/({_MOVED})", rf"{paths.LIB}/\1", text)


def superseded(files: Mapping[str, File]) -> dict[str, tuple[str, File]]:
    """For each of the files that 0.1 wrote differently: its path then, and its digest."""
    found = {}
    for path, file in files.items():
        folder, _, name = path.rpartition("/")
        if folder == paths.LIB and name in _SCRIPTS:
            found[path] = f"{_LIB}/{name}", File(_SCRIPTS[name], file.mode)
        elif folder == paths.UNITS and file.content:
            text = file.content.decode().replace(f"ExecStart={paths.LIB}/launch.sh \\\n  ", "ExecStart=")
            text = text.replace(f"{paths.LIB}/", f"{_LIB}/")
            text = text.replace(_BURST, "") if name == "kube-controller-manager.service" else text
            former = File.of(re.sub(r"(?m)^SyslogIdentifier=(haproxy|keepalived)$", _CONTEXT, text), file.mode)
            if former != file:
                found[path] = path, former
    return found
