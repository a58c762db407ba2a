"""What a refresh found wrong. State holds each finding twice: as a sentence for a preview, and as a record for code."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from kubewright.model.state.record import NewerState

SENTENCES, RECORDS = "drift", "findings"
"""Their keys in state. Only the first is an input, and so makes a diff."""


class Found(Enum):
    """The names are stored. Release 0.1 stored only the sentence, so rewording one means keeping the old to read it."""

    BLANK_HOST = "the host is blank"
    NO_CREDENTIALS = "the host has neither a certificate nor a token"
    PACKAGE_MISSING = "{subject} is not installed"
    FIREWALL_CHANGED = "{subject} is not as configured"
    FILE_MISSING = "{subject} is missing"
    FILE_MODE = "{subject} has mode {actual}, not {wanted}"
    FILE_REPLACED = "{subject} was replaced"
    FILE_EDITED = "{subject} was edited"
    SYSCTL_CHANGED = "sysctl {actual}, which {subject} sets, was changed"
    UNIT_STOPPED = "{subject} is not running"
    UNIT_STALE = "{subject} has not been restarted since its files changed"
    UNIT_DISABLED = "{subject} is not enabled"
    IMAGES_MISSING = "the images of {subject} are missing"
    ETCD_DAMAGED = "its etcd member has {subject} data"
    ETCD_DISAGREES = "etcd's data differs between {subject}"
    ETCD_ALARM = "etcd has the alarm {subject}"
    ETCD_STRAY = "{subject} is in etcd, though the config has it as no member"
    ETCD_LEFT = "it has etcd's files, though etcd has hosts of its own"
    MASTER_LEFT = "it has a master's files, though it is a worker"
    NODE_DELETED = "the Node does not exist"
    LABEL_CHANGED = "label {subject} was changed"
    TAINTS_CHANGED = "its taints were changed"
    CORDONED = "it was left cordoned"
    OBJECT_DELETED = "{subject} was deleted"
    OBJECT_EDITED = "{subject} differs at {actual}"
    INSTALLER_CHANGED = "its installer was changed or deleted"
    TOKEN_DELETED = "its token is gone"
    STAGE_UNRECORDED = "the cluster has no record that this stage was finished"
    CHANGE_UNRECORDED = "a master has no record of this state's last change"
    STATE_BEHIND = "another copy of this state has changed the cluster since"
    NOT_COMPARED = "a refresh could not tell what it should hold"
    SECRET = "something with a secret name has changed"
    OTHER = "{subject}"


@dataclass(frozen=True)
class Drift:
    kind: Found
    subject: str = ""
    """A path, unit, package, label or object."""
    actual: str = ""
    wanted: str = ""
    host: str = ""
    """For a resource that converges hosts."""

    @property
    def text(self) -> str:
        return self.kind.value.format_map(vars(self))

    def __str__(self) -> str:
        return f"{self.host}: {self.text}" if self.host else self.text


def dump_drift(drift: list[Drift]) -> dict[str, list[Any]]:
    records = [{key: value for key, value in asdict(one).items() if value} | {"kind": one.kind.name} for one in drift]
    return {SENTENCES: [str(one) for one in drift], RECORDS: records} if drift else {}


def load_drift(outputs: Mapping[str, Any]) -> list[Drift]:
    if RECORDS not in outputs:
        return [_from_release_0_1(sentence) for sentence in outputs.get(SENTENCES, [])]
    try:
        return [Drift(**record | {"kind": Found[record["kind"]]}) for record in outputs[RECORDS]]
    except (KeyError, TypeError):
        raise NewerState from None


def _from_release_0_1(sentence: str) -> Drift:
    for kind in Found:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>.+)", kind.value)
        if match := re.fullmatch(rf"(?:(?P<host>[\w.-]+): )?{pattern}", sentence, re.DOTALL):
            return Drift(kind, **match.groupdict(""))
    return Drift(Found.OTHER)
