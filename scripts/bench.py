"""Times the everyday operations once each on a lab, and writes the seconds to the JSON file given."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import yaml

from kubewright.lab.api import CommandError, Lab
from kubewright.model.errors import KubewrightError


def measure(lab: Lab) -> dict[str, float]:
    seconds: dict[str, float] = {}

    def timed(name: str, *arguments: str) -> None:
        started = time.monotonic()
        lab.run("pulumi", *arguments, "--yes", "--skip-preview")
        seconds[name] = round(time.monotonic() - started, 1)
        print(f"{name:<12}{seconds[name]:>7.1f} s", flush=True)

    file = lab.dir / "cluster.yaml"
    with_spare = file.read_text()
    config = yaml.safe_load(with_spare)
    config["workers"].pop()
    file.write_text(yaml.safe_dump(config))
    timed("cold_up", "up")
    timed("no_op_up", "up", "--expect-no-changes")
    file.write_text(with_spare)
    timed("add_worker", "up")
    timed("destroy", "destroy")
    return seconds


def main(output: Path) -> None:
    with tempfile.NamedTemporaryFile(prefix="kw-bench-", dir="/var/tmp") as unique:
        lab = Lab.up(f"{unique.name}.d", nodes=4)
    try:
        seconds = measure(lab)
    finally:
        lab.down()
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps({"masters": 1, "workers": 2, "cpus": os.cpu_count(), "seconds": seconds}, indent=2))
    print(f"Wrote {output}")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (KubewrightError, CommandError) as error:
        sys.exit(f"error: {error}")
