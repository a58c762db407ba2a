"""A cluster's id: when it was made, in milliseconds, and a random part."""

import secrets
import time

_DIGITS = 11


def generate() -> str:
    return f"{int(time.time() * 1000):0{_DIGITS}x}{secrets.token_hex(8)}"


def made_since(cluster: str, start: float) -> bool:
    """Bounded at both ends, so that an id from a machine whose clock is ahead does not pass for new."""
    return int(start * 1000) <= int(cluster[:_DIGITS] or "0", 16) <= time.time() * 1000
