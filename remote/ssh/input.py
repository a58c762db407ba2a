"""What a script can be given on its standard input. A file is read piece by piece, so its size costs no memory."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

_CHUNK = 256 * 1024
_GZIP = 31


@dataclass(frozen=True)
class Gzipped:
    """A file, compressed as it is sent. gzip is the one format that every host can read."""

    path: Path


Input = bytes | Path | Gzipped


@contextmanager
def chunks(source: Input) -> Iterator[Iterator[bytes]]:
    """None is empty."""
    file = source.path if isinstance(source, Gzipped) else source
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream:
        plain = iter(partial(stream.read, _CHUNK), b"")
        yield filter(None, _compress(plain)) if isinstance(source, Gzipped) else plain


def _compress(plain: Iterator[bytes]) -> Iterator[bytes]:
    # More than ten times as fast as zlib, which would be slower than most uplinks, for a seventh more bytes.
    from isal import isal_zlib

    compressor = isal_zlib.compressobj(2, wbits=_GZIP)
    yield from map(compressor.compress, plain)
    yield compressor.flush()
