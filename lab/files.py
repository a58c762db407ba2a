"""Locking, linking and deleting files safely."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from kubewright.model.errors import KubewrightError


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on a file or folder that exists. The kernel drops it if the process dies."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def link(source: Path, destination: Path) -> None:
    """Hard-link a file, or copy it where the two are on different file systems."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    try:
        destination.hardlink_to(source.resolve())
    except OSError:
        shutil.copy2(source, destination)


def mounts_under(folder: Path) -> list[Path]:
    table = Path("/proc/self/mountinfo")
    if not table.exists():
        return []
    escaped = (line.split(b" ")[4] for line in table.read_bytes().splitlines())
    points = (re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), point) for point in escaped)
    folder = folder.resolve()
    return [point for point in (Path(os.fsdecode(point)) for point in points) if point.is_relative_to(folder)]


def check_unmounted(folder: Path) -> None:
    if mounts := mounts_under(folder):
        raise KubewrightError(
            f"{folder} is not deleted, because something is mounted on {mounts[-1]}.\n"
            f"  Next: run `umount {mounts[-1]}`, then this command again"
        )


def remove(path: Path) -> None:
    """Delete a file or a tree, never through a mount or a symbolic link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        check_unmounted(path)
        shutil.rmtree(path)


def remove_disk(root: Path) -> None:
    """Like `remove`, for a large tree that no process is using.

    On a disk that discards freed blocks each deletion waits for the device, so many at once are several times faster.
    """
    if root.is_dir() and not root.is_symlink():
        check_unmounted(root)
        with ThreadPoolExecutor(32) as pool:
            for folder, _, names in os.walk(root):
                for start in range(0, len(names), 32):
                    pool.submit(_unlink_all, Path(folder), names[start : start + 32])
    remove(root)


def _unlink_all(folder: Path, names: list[str]) -> None:
    for name in names:
        (folder / name).unlink()
