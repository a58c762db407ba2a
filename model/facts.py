"""What a host says about itself."""

from dataclasses import dataclass, field


def architecture(machine: str) -> str:
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


@dataclass
class Facts:
    architecture: str = ""
    identity: str = ""
    systemd: bool = False
    claim: dict[str, str] = field(default_factory=dict)
    addresses: list[str] = field(default_factory=list)
    """With their prefix lengths."""
    missing_tools: list[str] = field(default_factory=list)
    occupied: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, output: str) -> "Facts":
        facts = cls()
        lists = {
            "address": facts.addresses,
            "missing": facts.missing_tools,
            "occupied": facts.occupied,
            "mark": facts.marks,
            "unit": facts.units,
        }
        for line in output.split("\n"):
            kind, _, value = line.partition(" ")
            if kind in lists:
                lists[kind].append(value)
            elif kind == "machine":
                facts.architecture = architecture(value)
            elif kind == "identity":
                facts.identity = value
            elif kind == "systemd":
                facts.systemd = True
            elif kind == "claim":
                key, _, text = value.partition("=")
                facts.claim[key] = text
        return facts
