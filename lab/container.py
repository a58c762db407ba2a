"""The OCI runtime config that lets systemd, containerd and the kubelet run, but not change the machine."""

import resource
from pathlib import Path
from typing import Any

from kubewright.lab import cgroups

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# In the kernel's order: a name's place is its bit.
_CAPABILITIES = (
    "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE "
    "NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT "
    "SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP "
    "MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE"
)
_WITHHELD = {"SYS_MODULE", "SYS_RAWIO", "SYS_PACCT", "SYS_BOOT", "SYS_TIME", "MAC_ADMIN", "WAKE_ALARM"}

# Swap is guarded only by CAP_SYS_ADMIN, which a host needs for mounts. The rest doubles the withheld capabilities.
_DENIED_CALLS = [
    *("swapon", "swapoff"),
    *("init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load"),
    *("settimeofday", "clock_settime"),
]


def config(name: str, boot_script: Path) -> dict[str, Any]:
    capabilities = _capabilities()
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    # A plain relative path keeps the host within the limits of whoever started it.
    group = f"system.slice:{name.replace('-', ':', 1)}" if cgroups.through_systemd() else name
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root"},
        "hostname": "localhost",
        "process": {
            "args": ["/bin/sh", "/run/lab/boot.sh"],
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "env": [f"PATH={PATH}", "container=lab"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
            "rlimits": [{"type": "RLIMIT_NOFILE", "soft": open_files, "hard": open_files}],
        },
        "mounts": [
            _mount("/proc", "proc", "nosuid,nodev,noexec"),
            _mount("/dev", "tmpfs", "nosuid,mode=755"),
            _mount("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
            _mount("/dev/shm", "tmpfs", "nosuid,nodev,mode=1777"),
            _mount("/dev/mqueue", "mqueue", "nosuid,nodev,noexec"),
            _mount("/sys", "sysfs", "nosuid,nodev,noexec,ro"),
            _mount("/sys/fs/cgroup", "cgroup", "nosuid,nodev,noexec,rw"),
            _mount("/run", "tmpfs", "nosuid,nodev,mode=755"),
            _mount("/tmp", "tmpfs", "nosuid,nodev,mode=1777"),
            _mount("/run/lab/boot.sh", "bind", "bind,ro") | {"source": str(boot_script)},
        ],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "uts", "ipc", "cgroup", "network")],
            "cgroupsPath": group,
            "rootfsPropagation": "rprivate",
            "devices": [{"path": "/dev/kmsg", "type": "c", "major": 1, "minor": 11, "fileMode": 0o644}],
            # A privileged pod asks for all devices, and a cgroup cannot grant more than its parent has.
            "resources": {"devices": [{"allow": True, "access": "rwm"}]},
            "seccomp": {
                "defaultAction": "SCMP_ACT_ALLOW",
                "syscalls": [{"names": _DENIED_CALLS, "action": "SCMP_ACT_ERRNO"}],
            },
        },
    }


def _mount(destination: str, kind: str, options: str) -> dict[str, Any]:
    return {"destination": destination, "type": kind, "source": kind, "options": options.split(",")}


def _capabilities() -> list[str]:
    """All that this process could have, less those that reach the shared kernel."""
    status = Path("/proc/self/status").read_text()
    held = int(status.partition("CapBnd:")[2].split()[0], 16)
    names = enumerate(_CAPABILITIES.split())
    return [f"CAP_{name}" for bit, name in names if held >> bit & 1 and name not in _WITHHELD]
