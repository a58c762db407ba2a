"""Writing a file so that readers see the old one or the whole new one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """A path to write to, which becomes the destination unless the block fails."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = destination.with_name(f".{destination.name[:80]}.{secrets.token_hex(4)}")
    try:
        yield scratch
        scratch.replace(destination)
    finally:
        scratch.unlink(missing_ok=True)
