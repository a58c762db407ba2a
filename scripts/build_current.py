"""Builds the current programs that tools/ pins, but for Kubernetes, and prints their folder."""

from kubewright.lab import tools

if __name__ == "__main__":
    print(tools.together([*tools.CURRENT, tools.pulumi()]))
