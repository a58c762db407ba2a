"""Reading the operator's keys and OpenSSH files, however an editor saved them."""

import codecs
import re
from pathlib import Path


def clean(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", text.lstrip("\ufeff"))


def decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif 0 in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8"
    return clean(data.decode(encoding, errors="replace"))


def locate(path: str) -> Path:
    if path.startswith("~"):
        path = path.replace("\\", "/")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        return Path(path)


def read(path: str) -> str:
    return decode(locate(path).read_bytes())


def read_if_there(path: str) -> str:
    try:
        return read(path)
    except OSError:
        return ""
