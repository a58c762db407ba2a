"""Puts conda-forge's Pulumi CLI and its Python plugins in the folder given."""

import sys
from pathlib import Path

from kubewright.lab import conda, files
from kubewright.model.errors import KubewrightError


def main(folder: Path) -> None:
    # In reverse, `pulumi` itself comes last: setup takes it as the sign that all are there.
    for program in sorted(conda.pulumi().iterdir(), reverse=True):
        files.copy(program, folder / program.name)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except KubewrightError as error:
        sys.exit(f"error: {error}")
